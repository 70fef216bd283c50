"""Points Prefect at its server, finds the password, and words the failures of a request.

A password has the form name:secret, and is never logged.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import urlsplit

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.settings import get_current_settings, temporary_settings
from prefect.variables import Variable

from crossfoot.errors import OUT_OF_MEMORY, CrossfootError, UsageError, described
from crossfoot.service.local_server import DEFAULT_PORT, HOST, Contents, LocalServer, own_server
from crossfoot.storage.files import Files
from crossfoot.storage.names import digest


@contextmanager
def prefect_server(contents: Contents = "api", port: int = 0) -> Iterator[LocalServer | None]:
    """Points Prefect at a local server, which may still be starting, unless one is configured."""
    settings = get_current_settings()
    if settings.api.url:
        with running_server():
            yield None
        return
    server = own_server(contents, port)
    server.open(password())
    ui_url = (settings.ui_url or f"{server.address}/v2") if server.has_ui else ""
    with _signed_in(f"{server.address}/api", password(), ui_url):
        yield server


@contextmanager
def running_server() -> Iterator[None]:
    """Points Prefect at the configured server, or else at that of `serve` on its usual port."""
    settings = get_current_settings()
    usual = f"http://{HOST}:{DEFAULT_PORT}"
    url = settings.api.url or f"{usual}/api"
    ui_url = settings.ui_url or (None if settings.api.url else f"{usual}/v2")
    is_signed_in = settings.api.auth_string or settings.api.key
    is_here = urlsplit(url).hostname in (HOST, "localhost")  # our password goes nowhere else
    with _signed_in(url, password() if is_here and not is_signed_in else None, ui_url):
        yield


@contextmanager
def _signed_in(url: str, secret: str | None, ui_url: str | None) -> Iterator[None]:
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if not {HOST, "*"} & set(unproxied.split(",")):  # a proxy would be sent the password
        os.environ["no_proxy"] = f"{unproxied},{HOST},localhost".lstrip(",")
    updates: dict[Any, str | None] = {"api.url": url, "api.auth_string": secret, "ui_url": ui_url}
    updates = {key: value for key, value in updates.items() if value is not None}
    is_needed = secret or url != get_current_settings().api.url  # copying the settings is slow
    with temporary_settings(updates) if is_needed else nullcontext():
        yield


def password() -> str:
    """Returns the configured password, or else the one in the file, which is made on first use."""
    settings, file = get_current_settings(), _password_file()
    if configured := settings.server.api.auth_string or settings.api.auth_string:
        return configured.get_secret_value()
    try:
        if not file.exists():
            _create_password(file)
        if file.stat().st_mode & 0o077:
            file.chmod(0o600)
        line = file.read_text(errors="replace").strip()
    except OSError as error:
        raise UsageError(f"Cannot keep the password in {file}: {error.strerror}.") from None
    if not (line.isascii() and line.isprintable() and line.partition(":")[2]):
        raise UsageError(f"{file} must hold one line, name:secret. Delete it to get a new one.")
    return line


def password_source() -> str:
    """Says where the user can find the password, without showing it."""
    file = _password_file()
    if get_current_settings().server.api.auth_string:
        return "that of PREFECT_SERVER_API_AUTH_STRING"
    is_in_file = file.exists() and file.read_text(errors="replace").strip() == password()
    return f"the line in {file}" if is_in_file else "that of PREFECT_API_AUTH_STRING"


def _password_file() -> Path:
    return get_current_settings().home / "crossfoot-password"


def _create_password(file: Path) -> None:
    """Makes the file whole or not at all, so two processes that start at once share a password."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=file.parent) as draft:  # only its owner can read it
        print(f"crossfoot:{secrets.token_urlsafe(24)}", file=draft, flush=True)
        with suppress(FileExistsError):
            os.link(draft.name, file)


def announce_pages(url: str, files: Files) -> None:
    """Tells the Prefect server where `serve` shows this store, so that flows can link there."""
    Variable.set(_pages_variable(files), url, overwrite=True)


def pages_url(client: SyncPrefectClient, files: Files) -> str | None:
    """Returns the address of the board, if a `serve` on this Prefect server shows this store."""
    variable = client.read_variable_by_name(_pages_variable(files))
    return str(variable.value) if variable else None


def _pages_variable(files: Files) -> str:
    return f"crossfoot-pages-{digest(files.address(''))}"


def presentable(error: Exception) -> CrossfootError:
    """Returns an error whose message is safe to show, and says what went wrong."""
    if isinstance(error, CrossfootError):
        return error
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        advice = " Is PREFECT_API_AUTH_STRING right?" if status == 401 else ""
        return CrossfootError(f"The Prefect server answered HTTP {status}.{advice}")
    if isinstance(error, httpx.TransportError):
        server = error.request.url.netloc.decode()
        return CrossfootError(f"The Prefect server at {server} does not answer.")
    if isinstance(error, ExceptionGroup):
        return presentable(error.exceptions[0])
    if isinstance(error.__cause__, httpx.HTTPError):
        return presentable(error.__cause__)
    if isinstance(error, MemoryError):
        return CrossfootError(f"{OUT_OF_MEMORY}.")
    return CrossfootError(f"Unexpected {described(error)}.")


@contextmanager
def only_presentable_errors(prefix: str = "") -> Iterator[None]:
    """Makes any exception presentable. Left alone, it would exit with 1, as for a faulty run."""
    try:
        yield
    except Exception as error:
        shown = presentable(error)
        raise type(shown)(f"{prefix}{shown}") from None
