"""Where people find the stored pages. `serve` tells the Prefect server, and the flows ask it."""

from urllib.parse import quote

from prefect.client.orchestration import SyncPrefectClient
from prefect.settings import get_current_settings
from prefect.variables import Variable

from crossfoot.settings import Settings
from crossfoot.storage.files import Files
from crossfoot.storage.names import digest

PAGES_PATH = "/reports"


def announce_pages(settings: Settings, address: str, beside_ui: bool) -> str:
    """Returns the board's URL. `address` is that of the server that shows it."""
    if beside_ui:  # a proxy in front of the UI is in front of the pages too
        address = (get_current_settings().ui_url or address).rstrip("/").removesuffix("/v2")
    url = f"{(settings.reports_url or address + PAGES_PATH).rstrip('/')}/"
    Variable.set(_variable(Files(settings.reports)), url, overwrite=True)
    return url


def pages_url(client: SyncPrefectClient, files: Files) -> str | None:
    """The address of the board, if a `serve` on this Prefect server shows this store."""
    variable = client.read_variable_by_name(_variable(files))
    return str(variable.value) if variable else None


def stored_link(pages: str | None, files: Files, path: str) -> str:
    """A file in the store: its URL, or else where it lies."""
    return pages + quote(path, safe="/+") if pages else files.address(path)


def _variable(files: Files) -> str:
    return f"crossfoot-pages-{digest(files.address(''))}"
