"""Guide an operator through a sweep, and screen its best frames.

    python examples/capture_sweep.py SOURCE [SECONDS]

SOURCE is 0 (a USB camera), picamera, an MJPEG stream's address or a video file.
"""

import sys

from fundus_edge import Screener
from fundus_runtime.cameras import Camera, Guidance, screen_best


def show(guidance: Guidance) -> None:
    print(f"\r{'#' * round(20 * guidance.score):20} {guidance.words:45}", end="", flush=True)


def main(source: str, seconds: str = "5") -> None:
    screener = Screener()
    with Camera(source, on_change=lambda problem: print(problem or "Connected.")) as camera:
        best = screen_best(camera.sweep(float(seconds)), screener, on_guidance=show)
    print(f"\nThe best of {best.frames} frames: {best.result.decision}", *best.result.reasons, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
