"""How a function becomes a call of the API."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fundus_edge.station.bodies import read_json
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import refuse_unknown


@dataclass(frozen=True)
class Call:
    request: Request
    query: dict[str, str]
    body: dict[str, Any]

    @property
    def id(self) -> str:
        """Of the exam, photograph or session that the path names."""
        return self.request.path_params["id"]

    @property
    def author(self) -> str | None:
        """The paired browser's name, or None for the token."""
        session = self.request.state.session
        return session.name if session else None


def route(
    method: str,
    path: str,
    handler: Callable[[Call], object],
    *,
    query: Collection[str] = (),
    body: Collection[str] = (),
    read: Callable[[Request], Awaitable[dict[str, Any]]] = read_json,
) -> Route:
    """`query` and `body` name all that the call takes: anything else is refused, never dropped.

    The handler runs in a thread, and gives a response or a value for JSON.
    """

    async def endpoint(request: Request) -> Response:
        asked = dict(request.query_params)
        refuse_unknown(asked, query, "parameter")
        if len(asked) < len(request.query_params.multi_items()):
            raise StationError("bad_request", "Give each parameter once.")
        fields = {} if method == "GET" else await read(request)
        refuse_unknown(fields, body)
        answer = await run_in_threadpool(handler, Call(request, asked, fields))
        return answer if isinstance(answer, Response) else JSONResponse(answer)

    return Route(path, endpoint, methods=[method])
