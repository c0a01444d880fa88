"""Read a request within limits, and in memory: no photograph may land in a temporary folder."""

import json
from collections.abc import AsyncIterator
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.requests import Request

from fundus_edge.station.errors import StationError
from fundus_edge.station.settings import MAX_UPLOAD

MAX_JSON = 16 << 10
MAX_FRAMES = 8  # beside the photograph, of one sweep
_MAX_PARTS = 16


async def read_bytes(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, limit)])


async def read_json(request: Request) -> dict[str, Any]:
    """No body at all is an empty object."""
    try:
        body = json.loads(await read_bytes(request, MAX_JSON) or b"{}")
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise StationError("bad_request", "The body must be a JSON object.")
    return body


async def read_form(request: Request) -> dict[str, Any]:
    """Each part's bytes, whether or not it has a file name or a content type. `frame` gives a list."""
    parts: dict[str, Any] = {}

    def keep(name: bytes | None, content: bytes) -> None:
        key = (name or b"").decode(errors="replace")
        if key == "frame" and len(parts.setdefault(key, [])) < MAX_FRAMES:
            parts[key].append(content)
        elif key in parts or len(parts) == _MAX_PARTS:
            raise StationError(
                "bad_request",
                f"Send one `photo`, one `eye` and up to {MAX_FRAMES} of `frame` in each request.",
            )
        else:
            parts[key] = content

    def on_field(field: Field) -> None:
        keep(field.field_name, field.value or b"")

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        keep(file.field_name, file.file_object.read())

    kind, options = parse_options_header(request.headers.get("Content-Type"))
    if kind.lower() != b"multipart/form-data" or not (boundary := options.get(b"boundary")):
        raise StationError("bad_request", "Send multipart/form-data with the parts `photo` and `eye`.")
    try:
        in_memory = {"MAX_MEMORY_FILE_SIZE": MAX_UPLOAD}
        parser = FormParser("multipart/form-data", on_field, on_file, boundary=boundary, config=in_memory)
        async for chunk in _chunks(request, MAX_UPLOAD):
            parser.write(chunk)
        parser.finalize()
    except FormParserError as error:
        raise StationError("bad_request", "The multipart body is malformed. Send it again.") from error
    return parts


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} kB"
    too_large = StationError("too_large", f"The request is larger than {size}. Send a smaller one.")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise too_large
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > limit:
            raise too_large
        yield chunk
