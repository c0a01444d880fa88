"""TensorFlow and Keras 2, imported once and quietly. The quantization toolkit does not take Keras 3."""

import ctypes
import logging
import os
import platform

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_USE_LEGACY_KERAS"] = "1"
if platform.machine() == "x86_64":
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves it off without AVX-512
if platform.libc_ver()[0] == "glibc":
    # Each step frees and takes the same large tensors. By default glibc gives them back to the kernel,
    # and a quarter of the step goes on faulting them in again. The numbers are malloc.h's.
    for _option, _value in ((-1, 2**31 - 1), (-4, 0), (-8, 1)):  # M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX
        ctypes.CDLL(None).mallopt(_option, _value)

import tensorflow as tf
import tf_keras as keras

tf.get_logger().setLevel("ERROR")
logging.getLogger("absl").setLevel("ERROR")

__all__ = ["keras", "tf"]
