"""The password of Crossfoot's servers. It has the form name:secret, and is never logged."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from prefect.settings import get_current_settings

from crossfoot.errors import UsageError

_OWNER_ONLY = 0o600


def password() -> str:
    """The configured one, or else the one in the file, which is made on first use."""
    settings, file = get_current_settings(), _file()
    if configured := settings.server.api.auth_string or settings.api.auth_string:
        return configured.get_secret_value()
    try:
        if not file.exists():
            _create(file)
        if file.stat().st_mode & 0o077:
            file.chmod(_OWNER_ONLY)
        line = file.read_text(errors="replace").strip()
    except OSError as error:
        raise UsageError(f"Cannot keep the password in {file}: {error.strerror}.") from None
    if not (line.isascii() and line.isprintable() and line.partition(":")[2]):
        raise UsageError(f"{file} must hold one line, name:secret. Delete it to get a new one.")
    return line


def whereabouts() -> str:
    settings = get_current_settings()
    if settings.server.api.auth_string:
        return "that of PREFECT_SERVER_API_AUTH_STRING"
    is_in_file = _file().exists() and _file().read_text(errors="replace").strip() == password()
    return f"the line in {_file()}" if is_in_file else "that of PREFECT_API_AUTH_STRING"


def _file() -> Path:
    return get_current_settings().home / "crossfoot-password"


def _create(file: Path) -> None:
    """Of two processes that start at once, both end up with the first one's."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=file.parent) as draft:  # only its owner can read it
        print(f"crossfoot:{secrets.token_urlsafe(24)}", file=draft, flush=True)
        with suppress(FileExistsError):
            os.link(draft.name, file)
