"""TensorFlow, imported once and quietly."""

import logging

from fundus_runtime.desktop import prepare_for_tensorflow, without_chatter

prepare_for_tensorflow()
with without_chatter():
    import tensorflow as tf
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

tf.get_logger().setLevel("ERROR")
logging.getLogger("absl").setLevel("ERROR")

__all__ = ["flatbuffer_utils", "schema", "tf"]
