"""From labelled photographs to a trained Keras model."""

import fundus_runtime  # noqa: F401  (turns off the libraries' telemetry before they load)
