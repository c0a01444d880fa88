"""The converters' error. A message says what was wrong and what to do."""

from fundus_runtime.errors import RunError


class ConversionError(RunError):
    """A model cannot be read, understood or converted."""
