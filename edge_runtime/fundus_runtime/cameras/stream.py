"""Frames from an MJPEG stream, as phones' webcam apps serve it.

OpenCV can read these too, but it queues frames and paints over damaged ones.
"""

import base64
import http.client
import re
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import SplitResult, unquote, urlsplit

from fundus_runtime.cameras.frame import SILENCE, CameraFrame, Frames
from fundus_runtime.errors import CameraError

MAX_FRAME_BYTES = 32 << 20
_MAX_PAGE_BYTES = 64 << 10
_BUSY = re.compile(rb"droidcam(_| is )busy", re.IGNORECASE)


def stream_name(url: str) -> str:
    """The address without its password and query, fit to be shown."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def stream_frames(url: str) -> Frames:
    parts, name = urlsplit(url), stream_name(url)
    connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(connect(parts.netloc.rpartition("@")[2], timeout=SILENCE)) as connection:
            connection.request("GET", parts._replace(scheme="", netloc="").geturl(), headers=_login(parts))
            with connection.getresponse() as response:
                if response.status != http.client.OK or not (boundary := response.headers.get_boundary()):
                    raise CameraError(f"{name} {_refusal(response)}")
                yield from map(CameraFrame, _parts(response, boundary.encode().strip(b"-")))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CameraError(f"No picture from {name} ({error}). Check the phone's app and Wi-Fi.") from error
    raise CameraError(f"The stream {name} has stopped. Check the phone's app and Wi-Fi.")


def _refusal(response: http.client.HTTPResponse) -> str:
    """DroidCam serves one viewer, and gives any other a page that says so, with the status 200."""
    is_page = response.headers.get_content_type() == "text/html"
    if is_page and _BUSY.search(response.read(_MAX_PAGE_BYTES)):
        return "is busy with another viewer. Close the browser tab or program that shows it."
    if response.status != http.client.OK:
        return f"answered {response.status}. Check the address and password."
    return "is not an MJPEG stream. Its address often ends in /video."


def _login(parts: SplitResult) -> dict[str, str]:
    if parts.username is None:
        return {}
    secret = unquote(f"{parts.username}:{parts.password or ''}").encode()
    return {"Authorization": f"Basic {base64.b64encode(secret).decode()}"}


def _parts(response: http.client.HTTPResponse, boundary: bytes) -> Iterator[bytes]:
    """A part that states its length is given at once, without waiting for the boundary after it."""
    if _up_to(boundary, response) is None:
        return
    while True:
        length = int(http.client.parse_headers(response).get("Content-Length", 0))
        if not 0 <= length <= MAX_FRAME_BYTES:
            raise ValueError("a frame is larger than 32 MB")
        if length and len(part := response.read(length)) == length:
            yield part
        if (rest := _up_to(boundary, response)) is None:
            return
        if not length:
            yield rest.rstrip(b"\r\n")


def _up_to(boundary: bytes, response: http.client.HTTPResponse) -> bytes | None:
    """What comes before the next boundary, or None at the stream's end. Apps disagree on its dashes."""
    content = bytearray()
    while line := response.readline(1 << 16):
        if (bare := line.rstrip()).endswith(b"--" + boundary):
            return bytes(content + bare.removesuffix(boundary).rstrip(b"-"))
        content += line
        if len(content) > MAX_FRAME_BYTES:
            raise ValueError("a frame is larger than 32 MB")
    return None
