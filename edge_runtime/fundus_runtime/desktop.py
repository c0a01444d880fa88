"""Settings for the desktop's training and conversion. A device never uses them."""

import ctypes
import os
import platform
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

# What TensorFlow's C++ writes whatever its log level: absl's notes, LiteRT's, and its quantizer's.
_CHATTER = re.compile(
    rb"^(?:[IW]\d{4} [\d:.]+ |WARNING: All log messages|INFO: Created TensorFlow|fully_quantize: ).*\n",
    re.MULTILINE,
)


def prepare_for_tensorflow() -> None:
    """Make TensorFlow quiet and fast. Call it before TensorFlow is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")  # whatever ~/.keras/keras.json says
    if platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves it off without AVX-512
    if platform.libc_ver()[0] == "glibc":
        # Each step frees and takes the same large tensors. By default glibc gives them back to the kernel,
        # and a quarter of the step goes on faulting them in again. The numbers are malloc.h's.
        for option, value in ((-1, 2**31 - 1), (-4, 0), (-8, 1)):  # M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def without_chatter() -> Iterator[None]:
    """Hold back standard error for a short call into TensorFlow, and then pass on all but its notes."""
    with tempfile.TemporaryFile() as held:
        stderr = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            held.seek(0)
            os.write(2, _CHATTER.sub(b"", held.read()))
