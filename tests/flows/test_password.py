import stat
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from prefect.settings import get_current_settings, temporary_settings

from crossfoot.errors import UsageError
from crossfoot.service.connection import password, password_source, running_server

SERVER, CLIENT = "server.api.auth_string", "api.auth_string"


@pytest.fixture
def file(tmp_path, webhook):
    with temporary_settings({"home": tmp_path / "home", SERVER: "", CLIENT: "", "api.url": ""}):
        yield tmp_path / "home/crossfoot-password"


def sent_to(url):
    with temporary_settings({"api.url": url}), running_server():
        api = get_current_settings().api
        return api.url, api.auth_string.get_secret_value()


def test_one_is_made_once_and_only_its_owner_can_read_it(file):
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(copy_context().run, password) for _ in range(8)]
    assert {each.result() for each in starts} == {file.read_text().strip()}
    assert len(password()) > 32
    assert list(file.parent.iterdir()) == [file]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.chmod(0o644)
    password()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert password_source() == f"the line in {file}"


@pytest.mark.parametrize("content", [b"", b"\n", b"name:", b"a:b\nc:d", b"a:\xff"])
def test_a_damaged_file_never_leaves_the_server_open(file, content):
    file.parent.mkdir()
    file.write_bytes(content)
    with pytest.raises(UsageError, match="Delete it"):
        password()


def test_a_configured_one_wins(file):
    with temporary_settings({CLIENT: "client:1"}):
        assert password() == "client:1"
        with temporary_settings({SERVER: "server:2"}):
            assert password() == "server:2"
            assert "PREFECT_SERVER_API_AUTH_STRING" in password_source()
    assert not file.exists()


def test_commands_find_it_and_keep_it_on_this_machine(file):
    assert sent_to("") == ("http://127.0.0.1:4200/api", password())
    with running_server():
        assert get_current_settings().ui_url == "http://127.0.0.1:4200/v2"
    assert sent_to("http://localhost:1/api")[1] == password()
    assert sent_to("https://prefect.example.org/api")[1] == ""
    with temporary_settings({CLIENT: "theirs:1"}):
        assert sent_to("https://prefect.example.org/api")[1] == "theirs:1"
