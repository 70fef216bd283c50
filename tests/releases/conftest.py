import pytest

from crossfoot.alerts.outbox import Outbox
from support.lab import Lab
from support.team import Team


@pytest.fixture
def team(tmp_path, monkeypatch):
    """Its alerts are queued and never sent."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CROSSFOOT_WARNING_URLS", "json://127.0.0.1/unused")
    monkeypatch.setattr(Outbox, "deliver", lambda *_: None)
    return Team(tmp_path)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Lab(str(tmp_path / "store"))
