"""Libraries that run a network. One that was asked for and cannot run is an error, never a fallback."""

import os
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fundus_runtime.backends.session import Input, Session
from fundus_runtime.backends.table import BACKENDS, Backend
from fundus_runtime.errors import BackendError
from fundus_runtime.libraries import NumpyMismatchError, import_library

if TYPE_CHECKING:  # every command imports this module, and only some need OpenCV
    from fundus_runtime.bundle import Bundle, Format

__all__ = [
    "BACKENDS",
    "Backend",
    "Input",
    "Session",
    "backends_for",
    "choose_backend",
    "open_model",
    "open_session",
]


def backends_for(model: "Bundle | Format | None") -> list[str]:
    """The names of the backends whose format a model has, whether or not they are installed.

    Args:
        model: A bundle, or a bare network's format. None gives every backend.
    """
    return [name for name, backend in BACKENDS.items() if _holds(model, backend.format)]


def choose_backend(backend: str, model: "Bundle | Format | None" = None) -> str:
    """The name of the backend to use, once its library has loaded.

    Args:
        backend: A name in BACKENDS, or "auto" for the first processor backend that is installed and can
            run the model.
        model: The bundle to run, or a bare network's format.

    Raises:
        BackendError: It cannot run. The message says what to install, or which backend to use.

    Example:
        >>> choose_backend("auto", load_bundle())
        'litert'
    """
    if backend != "auto":
        _require_format(backend, model)
        _module(backend)
        return backend
    errors = []
    for name in backends_for(model):
        if BACKENDS[name].automatic:
            try:
                return choose_backend(name)
            except BackendError as error:
                errors.append(error)
    raise errors[0] if errors else _wrong_format(backend, model)


def open_session(bundle: "Bundle", network: str, backend: str, threads: int, **options: Any) -> Session:
    """Load one of a bundle's networks.

    Args:
        bundle: The bundle.
        network: The network's name in its manifest.
        backend: A name that `choose_backend` returned.
        threads: The processor threads that one run may use.
        **options: As for `open_model`.
    """
    _require_format(backend, bundle)
    model = bundle.network(network, BACKENDS[backend].format)
    if prepare := getattr(_module(backend), "prepare", None):
        model = prepare(model)
    return open_model(model, backend, threads, **options)


def open_model(
    model: bytes,
    backend: str,
    threads: int,
    *,
    delegate: str | os.PathLike[str] | None = None,
    delegate_options: Mapping[str, str] | None = None,
) -> Session:
    """Load any .tflite or .onnx file.

    Args:
        model: The file's bytes.
        backend: A name that `choose_backend` returned.
        threads: The processor threads that one run may use.
        delegate: The library of an external LiteRT delegate.
        delegate_options: What that library receives.
    """
    if delegate_options and delegate is None:
        raise BackendError("Delegate options were given without a delegate. Name its library too.")
    if delegate is None:
        return _module(backend).load(model, backend, threads)
    if not _entry(backend).delegates:
        able = " or ".join(name for name, entry in BACKENDS.items() if entry.delegates)
        raise BackendError(f"A delegate needs the {able} backend, not {backend}.")
    return _module(backend).load(model, backend, threads, delegate, delegate_options)


def _entry(backend: str) -> Backend:
    if backend not in BACKENDS:
        raise BackendError(f"There is no backend named {backend!r}. Choose from auto, {', '.join(BACKENDS)}.")
    return BACKENDS[backend]


def _module(backend: str) -> ModuleType:
    entry = _entry(backend)
    try:
        module = import_library(entry.module)
        if check := getattr(module, "check", None):
            check(backend)
    except NumpyMismatchError as error:
        raise BackendError(f"The {backend} backend cannot run: {error}") from error
    except ImportError as error:
        raise BackendError(
            f"The {backend} backend cannot run: {error}. To install it: {entry.install}"
        ) from error
    return module


def _holds(model: "Bundle | Format | None", kind: "Format") -> bool:
    if model is None or isinstance(model, str):
        return model in (None, kind)
    return kind in model.formats


def _require_format(backend: str, model: "Bundle | Format | None") -> None:
    if not _holds(model, _entry(backend).format):
        raise _wrong_format(backend, model)


def _wrong_format(backend: str, model: "Bundle | Format | None") -> BackendError:
    if not (able := backends_for(model)):
        return BackendError("The model's networks are not all in any one format. Export it again.")
    return BackendError(
        f"The {backend} backend cannot run this model, which is only in the {BACKENDS[able[0]].format} "
        f"format. Use --backend {able[0]}."
    )
