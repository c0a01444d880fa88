"""TensorFlow and Keras 2, imported once and quietly."""

import logging
import os

from fundus_runtime.desktop import prepare_for_tensorflow, without_chatter

os.environ["TF_USE_LEGACY_KERAS"] = "1"
prepare_for_tensorflow()
with without_chatter():
    import tensorflow as tf
    import tf_keras as keras

tf.get_logger().setLevel("ERROR")
logging.getLogger("absl").setLevel("ERROR")

__all__ = ["keras", "tf"]
