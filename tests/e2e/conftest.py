import shutil

import pytest

from support.operations import environment, run_module
from support.receivers import Webhook


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    """Gives a folder a Prefect home of its own, copied from one whose tables exist already."""
    first = tmp_path_factory.mktemp("first")
    reset = ("prefect", "server", "database", "upgrade", "--yes")
    run_module(*reset, env=environment(first), cwd=first).check_returncode()

    def new(folder, **variables):
        shutil.copytree(first / "prefect", folder / "prefect")
        return environment(folder, PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false", **variables)

    return new


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver
