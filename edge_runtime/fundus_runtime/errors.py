"""Every error that a user can cause or cure. A message says what was wrong and what to do."""


class FundusError(Exception):
    """The base of every error that a user can cause or cure. The commands print these without a traceback."""


class PhotographError(FundusError, ValueError):
    """A photograph cannot be read."""


class BundleError(FundusError):
    """A bundle is damaged, too new, or cannot be written."""


class BackendError(FundusError):
    """The backend that was asked for cannot run here."""


class DataError(FundusError):
    """Labelled data cannot be read, or cannot support what was asked."""


class CameraError(FundusError):
    """A camera cannot be opened or has stopped giving frames."""


class RunError(FundusError):
    """A training run cannot be started, resumed or exported."""
