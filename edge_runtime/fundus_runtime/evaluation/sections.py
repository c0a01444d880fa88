"""For callers that have not moved to `fundus_runtime.reporting`."""

from fundus_runtime.reporting import interval

__all__ = ["interval"]
