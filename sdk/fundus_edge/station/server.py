"""Run the station."""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import uvicorn

from fundus_edge.station.app import create_app, log
from fundus_edge.station.certificate import ensure_certificate, fingerprint
from fundus_edge.station.database import Database
from fundus_edge.station.network import LOOPBACK, Listening, own_addresses
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.cameras import Camera
from fundus_runtime.errors import FundusError
from fundus_runtime.screener import Screener


def serve(
    folder: str | os.PathLike[str],
    screener: Screener,
    *,
    port: int = 8080,
    lan: bool = False,
    camera: str | None = None,
    on_ready: Callable[[Database, Listening], None] = lambda database, listening: None,
) -> None:
    """Run the station until it is interrupted.

    Args:
        folder: Where it keeps its records.
        screener: The model and its backend.
        port: The port to listen on.
        lan: Listen on every interface, over TLS. Otherwise only this machine can reach it.
        camera: A camera on this machine, as `Camera` takes it.
        on_ready: Is given the records and the addresses, once it listens.

    Example:
        >>> serve("clinic", Screener(), lan=True)
    """
    with ExitStack() as stack:
        attached = None if camera is None else stack.enter_context(Camera(camera, _report_camera))
        database = stack.enter_context(closing(Database(folder, create=True)))
        if database.folder.stat().st_mode & 0o077:
            raise FundusError(f"Other users can read {folder}. Choose a folder of your own, not on FAT.")
        certificate = ensure_certificate(database.folder, own_addresses()) if lan else None
        screener.screen(SAMPLE_PHOTOGRAPH)  # the first screen is slow, and no patient should wait for it
        listener = stack.enter_context(_bind("0.0.0.0" if lan else LOOPBACK, port))
        listening = Listening(listener.getsockname()[1], lan)
        app = create_app(database, screener, listening.urls, attached)
        with suppress(OSError):  # a full disk must not stop the start
            listening.save(database.folder)
        config = uvicorn.Config(
            app,
            ssl_certfile=certificate,
            access_log=False,  # a search's address holds a patient id
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=10,
        )
        listener.listen()
        if certificate:
            log.info("Certificate SHA-256: %s", fingerprint(certificate))
        on_ready(database, listening)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    # asyncio turns Nagle's algorithm off only if the protocol is named. It would add 40 ms to each reply.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise FundusError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from error
    return listener


def _report_camera(problem: str | None) -> None:
    log.warning("%s", f"{problem} Reconnecting." if problem else "The camera is back.")
