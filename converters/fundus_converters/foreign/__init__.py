"""A developer's own model, made into a network that takes RGB bytes and gives logits like any other."""

from fundus_converters.foreign.contract import Contract, ForeignModel, adapt
from fundus_converters.foreign.opening import open_model
from fundus_converters.foreign.understanding import understand

__all__ = ["Contract", "ForeignModel", "adapt", "open_model", "understand"]
