"""The site that `serve` shows: the store's pages behind the server's password, and their forms.

Paths below the site's are those of the store, and every link is relative. So the same pages work
as files, and behind a proxy at any address. As a program, this file is the process of the
`LocalServer` of `serve`.
"""

import hashlib
import hmac
import secrets
import sys
from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from mimetypes import guess_type
from posixpath import basename
from threading import Lock
from urllib.parse import parse_qs, quote

from prefect.settings import get_current_settings
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossfoot.errors import CrossfootError, Refusal
from crossfoot.logs import log
from crossfoot.recording import accept
from crossfoot.redaction import redact
from crossfoot.releases.pages import NoSuchPage, Pages, refresh_pages
from crossfoot.rendering import html
from crossfoot.rendering.layout import INDEX, Filled, Visit, release_path, root_of
from crossfoot.service.connection import presentable
from crossfoot.service.prefect_internals import server_app
from crossfoot.service.server_process import serve
from crossfoot.settings import Settings, load_settings
from crossfoot.storage.store import Store

PAGES_PATH = "/reports"

_COOKIE = "crossfoot"
_SIGN_OUT = "sign-out"
_LONGEST_FORM = 100_000  # bytes
# Prefect's Logout only removes the password from the browser's storage, and tells no server.
_FOLLOW_LOGOUT = f"""<script>addEventListener("click", () => {{
  if (!localStorage.getItem("prefect-password"))
    fetch("{PAGES_PATH}/{_SIGN_OUT}", {{method: "DELETE", keepalive: true}});
}})</script>""".encode()


def application(password: str, with_prefect: bool) -> Starlette:
    """Makes the site, beside Prefect's API and UI or else with a link to the configured UI."""
    if with_prefect:
        app, prefect_ui = server_app(with_ui=True), "../"
        app.add_middleware(_FollowingLogout)
    else:
        app, prefect_ui = Starlette(), redact(get_current_settings().ui_url or "")
    # These come first, since Prefect's UI takes any other path.
    app.router.routes[:0] = routes(load_settings, password, prefect_ui or None)
    return app


def routes(
    current_settings: Callable[[], Settings], password: str, prefect_ui: str | None = None
) -> list[BaseRoute]:
    """Returns the site's routes. The settings are read again for each request.

    `prefect_ui` is the address of Prefect's UI: a URL, or a path from the site's root.
    """
    site = _Site(current_settings, password, prefect_ui)
    return [
        Route(PAGES_PATH, lambda _: RedirectResponse(f".{PAGES_PATH}/")),
        Route(PAGES_PATH + "/{path:path}", site.answer, methods=["GET", "POST", "DELETE"]),
    ]


class _FollowingLogout:
    """Adds a script to the pages of Prefect's UI, by which its Logout ends the site's session."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and "text/html" in Headers(scope=scope).get("Accept", "")
        if not is_page or scope["path"].startswith(PAGES_PATH):
            await self._app(scope, receive, send)
            return
        for name in "Accept-Encoding", "If-None-Match", "If-Modified-Since":
            del MutableHeaders(scope=scope)[name]  # the page must come whole and plain
        script = b""

        async def send_with_script(message: Message) -> None:
            nonlocal script
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("Content-Type", "").startswith("text/html"):
                    script = _FOLLOW_LOGOUT
                    del headers["Content-Length"]
            elif not message.get("more_body"):
                message["body"] = message.get("body", b"") + script
            await send(message)

        await self._app(scope, receive, send_with_script)


class _Sessions:
    """Takes HTTP Basic, and gives a cookie that opens the site and not Prefect's API.

    The key lasts as long as the server, so a restart ends every session.
    """

    def __init__(self, password: str) -> None:
        self._header = b"Basic " + b64encode(password.encode())
        self._key = secrets.token_bytes()
        self._ended: set[str] = set()
        self.form_token = self._signature("form")  # another site cannot read it, so cannot post it

    def of(self, request: Request) -> str | None:
        """Returns the request's session, a new one if it has the password, or else None."""
        cookie = request.cookies.get(_COOKIE, "")
        if _same(cookie, self._session(cookie.partition(".")[0])) and cookie not in self._ended:
            return cookie
        if hmac.compare_digest(request.headers.get("Authorization", "").encode(), self._header):
            return self._session(secrets.token_hex(16))
        return None

    def end(self, session: str) -> None:
        self._ended.add(session)

    def _session(self, name: str) -> str:
        return f"{name}.{self._signature(f'session {name}')}"

    def _signature(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()


class _Site:
    def __init__(
        self, current_settings: Callable[[], Settings], password: str, prefect_ui: str | None
    ) -> None:
        self._current_settings, self._prefect_ui = current_settings, prefect_ui
        self._sessions = _Sessions(password)
        self._store = lru_cache(maxsize=1)(Store)  # it remembers what it has read
        self._working, self._deciding = Lock(), Lock()  # a slow alert must not hold up the pages
        self._last_form: dict[str, list[str]] = {}  # of the last decision
        self._last_outcome = ""
        script = b64encode(hashlib.sha256(html.fill("session.js").encode()).digest()).decode()
        self._headers = {
            # No script but this one may run here, where Prefect's UI keeps the password.
            "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
            f"img-src data:; script-src 'sha256-{script}'; connect-src 'self'; "
            "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }

    async def answer(self, request: Request) -> Response:
        response = await self._for_session(request)
        response.headers.update(self._headers)
        return response

    async def _for_session(self, request: Request) -> Response:
        path, session = request.path_params["path"], self._sessions.of(request)
        if request.method == "DELETE":  # it needs no token, since no other site may send it
            return self._signed_out(session) if path == _SIGN_OUT else Response(status_code=405)
        is_post = request.method == "POST"
        if is_post and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            return _refused_form(Visit(root_of(path)))
        if not session:  # whoever signs out after a restart has none, but must leave Prefect too
            return _sign_in_page(signed_out=is_post and path == _SIGN_OUT)
        visit = Visit(root_of(path), self._sessions.form_token, self._prefect_ui)
        form = await _form(request) if is_post else None
        if form is not None and not _same(form.get("token", [""])[0], self._sessions.form_token):
            return _refused_form(visit)
        if is_post and path == _SIGN_OUT:
            return self._signed_out(session)
        query = dict(request.query_params)
        response = await run_in_threadpool(self._respond, path, query, form, visit)
        is_secure = request.url.scheme == "https"
        response.set_cookie(_COOKIE, session, secure=is_secure, httponly=True, samesite="lax")
        return response

    def _signed_out(self, session: str | None) -> Response:
        if session:
            self._sessions.end(session)
        response = _sign_in_page(signed_out=True)
        response.delete_cookie(_COOKIE)
        return response

    def _respond(
        self, path: str, query: dict[str, str], form: dict[str, list[str]] | None, visit: Visit
    ) -> Response:
        try:
            settings = self._current_settings()
            store = self._store(settings.reports)
            if path == _SIGN_OUT:
                return RedirectResponse("./", 303)
            if not path and "release" in query:
                return RedirectResponse(quote(release_path(query["release"])), 303)
            if path.endswith(".zip"):
                with self._working:
                    return Response(
                        Pages(store, settings).export(path), media_type="application/zip"
                    )
            if path and not path.endswith(".html"):
                return _stored_file(store, path)
            if form is not None:
                return self._accept(store, settings, path, form, visit)
            with self._working:
                return HTMLResponse(Pages(store, settings).page(path or INDEX, visit, query))
        except NoSuchPage as error:
            return _problem(visit, 404, "There is no such page", str(error))
        except Refusal as error:
            return _problem(visit, 409, "The release cannot go out", str(error))
        except Exception as error:
            log.warning(f"A page could not be made: {presentable(error)}")
            return _problem(visit, 503, "The page cannot be shown", str(presentable(error)))

    def _accept(
        self, store: Store, settings: Settings, path: str, form: dict[str, list[str]], visit: Visit
    ) -> Response:
        """Records a decision and leads back to the page, or shows the form again with the cause."""
        by, reason, shown = (form.get(name, [""])[0] for name in ("by", "reason", "shown"))
        checks = form.get("check", [])
        with self._deciding:
            if form != self._last_form:  # a double click sends it twice
                try:
                    target = self._target(store, settings, path, shown, checks)
                    acceptance = accept(settings, target, by, reason, checks)
                except CrossfootError as error:
                    again = visit._replace(filled=Filled(by, reason, checks, str(error)))
                    with self._working:
                        return HTMLResponse(Pages(store, settings).page(path, again), 409)
                self._last_form = form
                self._last_outcome = "unsent" if acceptance.undelivered else "yes"
            address = f"{quote(basename(path))}?accepted={self._last_outcome}"
        return RedirectResponse(address, 303, background=BackgroundTask(refresh_pages, settings))

    def _target(
        self, store: Store, settings: Settings, path: str, shown: str, checks: list[str]
    ) -> str:
        """Returns what a page's form accepts. Raises Refusal unless that is what it showed."""
        with self._working:
            offer = Pages(store, settings).offer(path)
        if not offer or offer.digest != shown:
            raise Refusal("This has changed since the page was opened. Look at it again.")
        if offer.needs_a_tick and not checks:
            raise Refusal("Tick each error that you accept.")
        return offer.target


async def _form(request: Request) -> dict[str, list[str]]:
    """Reads a posted form. One that is too long to be the site's own counts as empty."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            return {}
    return parse_qs(body.decode(errors="replace"))


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _stored_file(store: Store, path: str) -> Response:
    """Sends a report's JSON or CSV file. Nothing else in the store is shown."""
    top, *parts = path.split("/")
    is_inside = top == "runs" and all(part and not part.startswith(".") for part in parts)
    is_file = path.isprintable() and path.endswith((".csv", ".json"))
    if not (is_inside and is_file and (content := store.files.read(path))):
        raise NoSuchPage("The store has no such report.")
    return Response(content, media_type=guess_type(path)[0])


def _sign_in_page(signed_out: bool) -> Response:
    status = 200 if signed_out else 401
    return HTMLResponse(html.fill("sign_in.html", signed_out=signed_out), status)


def _refused_form(visit: Visit) -> Response:
    text = (
        "It came from another site, or from a page that was opened before the server restarted. "
        "Open the page again, and send it from there."
    )
    return _problem(visit, 403, "The form was refused", text)


def _problem(visit: Visit, status: int, heading: str, text: str) -> Response:
    return HTMLResponse(html.problem_page(visit, heading, text), status)


if __name__ == "__main__":
    serve(lambda password: application(password, with_prefect=sys.argv[2] == "all"))
