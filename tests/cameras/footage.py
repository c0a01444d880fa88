"""Frames, videos, streams and models with known answers, all made from the sample photograph."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import simplejpeg

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle
from fundus_runtime.manifest import Readout


@cache
def _sample(side):
    pixels = simplejpeg.decode_jpeg(SAMPLE_PHOTOGRAPH.read_bytes())
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def retina(blur=0.0, light=1.0, size=(640, 480), span=1.0):
    width, height = size
    side = round(height * span)
    frame = np.zeros((height, width, 3), np.uint8)
    frame[(height - side) // 2 :, (width - side) // 2 :][:side, :side] = _sample(side)
    return cv2.convertScaleAbs(cv2.GaussianBlur(frame, (0, 0), blur) if blur else frame, alpha=light)


def jpeg(rgb, mark=""):
    """`mark` goes into a comment, so that one picture makes many different files."""
    encoded, comment = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality=92), str(mark).encode()
    return encoded[:2] + b"\xff\xfe" + (len(comment) + 2).to_bytes(2, "big") + comment + encoded[2:]


def write_video(path, frames, codec="MJPG"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 30, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def rigged_bundle(*positive):
    """The built-in networks, but any field is a gradable retina, and just the named signals hold."""
    bundle = load_bundle()

    def rigged(signal):
        bias = 9 if signal.role == "retina" or signal.name in positive else -9
        readouts = tuple(Readout(dict.fromkeys(one.weights, 0.0), bias) for one in signal.readouts)
        return replace(signal, readouts=readouts, threshold=0.5)

    signals = tuple(map(rigged, bundle.manifest.signals))
    return replace(bundle, manifest=replace(bundle.manifest, signals=signals, needs_disc=False))


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@contextmanager
def mjpeg_stream(frames, *, lengths=True, boundary="frame", login=None, page=None):
    """Serve what `frames()` yields on loopback, or else this web `page`, and give the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != login:
                return self.send_error(401)
            self.send_response(200)
            is_stream = self.path == "/video" and not page
            kind = f"multipart/x-mixed-replace; boundary={boundary}" if is_stream else "text/html"
            self.send_header("Content-Type", kind)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(page or b"")
                for frame in frames():
                    length = f"Content-Length: {len(frame)}\r\n" * lengths
                    head = f"--{boundary.strip('-')}\r\nContent-Type: image/jpeg\r\n{length}\r\n"
                    self.wfile.write(head.encode() + frame + b"\r\n")
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()
