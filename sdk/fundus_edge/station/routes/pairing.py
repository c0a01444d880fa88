"""Pairing browsers, naming them and revoking them."""

from collections.abc import Callable

import segno
from starlette.responses import JSONResponse, Response

from fundus_edge.station.access import SESSION_LIFE, Sessions
from fundus_edge.station.fields import as_text
from fundus_edge.station.guard import COOKIE
from fundus_edge.station.network import pairing_link
from fundus_edge.station.outcome import Record
from fundus_edge.station.routes.calls import Call, route


class PairingRoutes:
    def __init__(self, sessions: Sessions, addresses: Callable[[], list[str]]) -> None:
        self._sessions = sessions
        self._addresses = addresses
        self.routes = [
            route("POST", "/pair", self.pair, body=["code", "name"]),
            route("POST", "/api/pairings", self.invite, body=["name"]),
            route("GET", "/api/sessions", self.sessions),
            route("PATCH", "/api/sessions/{id}", self.rename, body=["name"]),
            route("DELETE", "/api/sessions/{id}", lambda call: {"revoked": sessions.revoke(call.id)}),
        ]

    def pair(self, call: Call) -> Response:
        secret = self._sessions.pair(str(call.body.get("code")), str(call.body.get("name", "")))
        response = JSONResponse({"paired": True})
        life, secure = int(SESSION_LIFE.total_seconds()), call.request.scope["scheme"] == "https"
        response.set_cookie(
            COOKIE, secret, life, path="/api", secure=secure, httponly=True, samesite="strict"
        )
        return response

    def invite(self, call: Call) -> Record:
        addresses, used = self._addresses(), str(call.request.base_url)
        code = self._sessions.new_code(as_text("name", call.body.get("name", ""), 60))
        # The address that reached one phone will reach the next. The last, loopback, reaches no phone.
        link = pairing_link(used if used in addresses[:-1] else addresses[0], code)
        return {"link": link, "qr": segno.make(link).svg_data_uri(scale=6, light="white")}

    def sessions(self, call: Call) -> list[Record]:
        own = call.request.state.session
        return [{**one, "current": bool(own) and one["id"] == own.id} for one in self._sessions.live()]

    def rename(self, call: Call) -> Record:
        return {"name": self._sessions.rename(call.id, call.body.get("name"))}
