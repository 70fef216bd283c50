import pytest
import requests
from apprise import URLBase

from support.alerting import Site
from support.receivers import Webhook


@pytest.fixture
def webhook(tmp_path, monkeypatch):
    """Apprise's calls to a vendor come here too, as the channel `vendor`."""
    send = requests.Session.send

    def send_to_loopback(session, request, **options):
        if not request.url.startswith("http://127.0.0.1:"):
            request.url = f"http://{receiver.address}/vendor"
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", send_to_loopback)
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Webhook() as receiver:
        yield receiver


@pytest.fixture
def site(tmp_path, webhook):
    return Site(tmp_path / "store", webhook)
