"""Take photographs from a camera, a video or a watched folder, and screen the best frames of a sweep."""

from fundus_runtime.cameras.agreement import Agreement, judge_sweep
from fundus_runtime.cameras.camera import Camera
from fundus_runtime.cameras.frame import CameraFrame
from fundus_runtime.cameras.guidance import ADVICE, Guidance, guide
from fundus_runtime.cameras.sources import CameraSource, find_source
from fundus_runtime.cameras.sweep import Capture, capture, screen_best

__all__ = [
    "ADVICE",
    "Agreement",
    "Camera",
    "CameraFrame",
    "CameraSource",
    "Capture",
    "Guidance",
    "capture",
    "find_source",
    "guide",
    "judge_sweep",
    "screen_best",
]
