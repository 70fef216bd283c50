import shutil

import pytest

from support.operations import DEADLINE, copy_prefect_home, environment
from support.receivers import Webhook


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    """Gives a folder a Prefect home of its own, and returns the environment that uses it."""

    def new(folder, **variables):
        copy_prefect_home(tmp_path_factory, folder)
        return environment(folder, PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false", **variables)

    return new


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def browser():
    """A browser that can reach nothing but the loopback address."""
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-3d-apis",  # drawing the run's graph in software would take both cores
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(DEADLINE * 1000)
        yield context.new_page()
