"""The checks that every request passes before it reaches a route."""

import hmac

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fundus_edge.station.access import Session, Sessions
from fundus_edge.station.errors import StationError

COOKIE = "fundus_edge_session"

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(error: StationError) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return JSONResponse({"error": str(error), "code": error.code}, error.status, headers)


class Guard:
    """Everything below /api needs credentials, so a new route cannot be left open by mistake."""

    def __init__(self, app: ASGIApp, token: str, sessions: Sessions) -> None:
        self._app = app
        self._token = token.encode()
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http":
            request = Request(scope)
            is_api = scope["path"].startswith("/api")
            try:
                if is_api:
                    request.state.session = await self._session(request)
                if is_api or request.method not in ("GET", "HEAD"):
                    _refuse_other_sites(request)
            except StationError as error:
                app = refusal(error)
        await app(scope, receive, send_with_headers)

    async def _session(self, request: Request) -> Session | None:
        """The paired browser's session, or None for the token."""
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self._token):
            return None
        secret = request.cookies.get(COOKIE)
        if secret and (session := await run_in_threadpool(self._sessions.use, secret)):
            return session
        raise StationError(
            "not_paired", "Pair this browser, or send `Authorization: Bearer` with the station's token."
        )


def _refuse_other_sites(request: Request) -> None:
    """A SameSite cookie is not enough: a page on another port of the same host counts as the same site."""
    own = f"{request.scope['scheme']}://{request.headers.get('Host')}"
    site = request.headers.get("Sec-Fetch-Site", "none")
    if request.headers.get("Origin", own) != own or site not in ("same-origin", "none"):
        raise StationError("other_site", "Only the station's own page may call it.")
