"""The board and the stored reports, as `serve` shows them."""

from mimetypes import guess_type
from threading import Lock

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from crossfoot.errors import UsageError
from crossfoot.releases.board import Status
from crossfoot.releases.runs import RunReader
from crossfoot.rendering import board
from crossfoot.rendering.stored_pages import INDEX, StoredPages
from crossfoot.service.failures import presentable
from crossfoot.service.server.links import PAGES_PATH
from crossfoot.service.server.sign_in import SignIn
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

_HEADERS = {
    # No stored file may run a script here, where the UI keeps the password.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def pages(settings: Settings, password: str) -> list[BaseRoute]:
    """Paths below the board's are those of the store, so links between its pages hold."""
    route = Route("/{path:path}", _Pages(settings).answer)
    return [
        Route(PAGES_PATH, lambda _: RedirectResponse(f".{PAGES_PATH}/")),
        Mount(PAGES_PATH, routes=[route], middleware=[Middleware(SignIn, password)]),
    ]


class _Pages:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = Store(settings.reports)
        self._reader = RunReader(self._store.reports)
        self._stored_pages = StoredPages(self._store)
        self._reading = Lock()

    def answer(self, request: Request) -> Response:
        path = request.path_params["path"]
        try:
            content = self._file(path) if path else self._board(request.query_params.get("release"))
        except Exception as error:
            status = 404 if isinstance(error, UsageError) else 503
            return PlainTextResponse(str(presentable(error)), status, _HEADERS)
        media_type = guess_type(path or INDEX)[0] or "application/octet-stream"
        return Response(content, headers=_HEADERS, media_type=media_type)

    def _board(self, release: str | None) -> str:
        with self._reading:
            current = Status(self._store, self._reader).board(self._settings, release)
        return board.render(current, "html", index=INDEX)

    def _file(self, path: str) -> str | bytes:
        if path.endswith(".html") and (page := self._stored_pages.at(path)):
            return page
        top, *parts = path.split("/")
        is_inside = top == "runs" and all(part and not part.startswith(".") for part in parts)
        is_file = path.isprintable() and path.endswith((".csv", ".json"))
        if not (is_inside and is_file and (content := self._store.files.read(path))):
            raise UsageError("The store has no such report.")
        return content
