"""From a Keras model and photographs to a bundle."""

import fundus_runtime  # noqa: F401  (turns off the libraries' telemetry before they load)
