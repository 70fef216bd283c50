import pytest

from crossfoot.alerts.outbox import Outbox
from crossfoot.service.outages import Duties
from crossfoot.storage.files import Files
from support.receivers import SECRET


@pytest.fixture
def broken():
    return set()


@pytest.fixture
def start(settings, clock, broken):
    def duty(name):
        if name in broken:
            raise ValueError(SECRET)

    def start_(location=settings.reports):
        duties = {name: lambda name=name: duty(name) for name in ("sweep a", "sweep b")}
        running = Duties(duties, settings, Files(location), clock)

        def after(*waits):
            for seconds in waits:
                clock.now += seconds
                running.once()
            Outbox(settings, Files(settings.reports)).deliver()

        return after

    return start_


def test_a_short_outage_wakes_nobody(start, broken, webhook):
    after = start()
    broken.add("sweep a")
    after(0, 50)
    broken.clear()
    after(50, 50)
    assert webhook.received == []


def test_a_long_outage_is_told_once_and_so_is_its_end(start, broken, webhook):
    broken.update({"sweep a", "sweep b"})
    start()(0, 61, 61)
    after = start()  # across a restart too
    after(0, 61)
    broken.clear()
    after(3, 3)
    assert webhook.headings() == [("errors", "CHECKER FAILED"), ("errors", "RECOVERED")]
    assert "could not sweep a or sweep b" in webhook.received[0]["title"]
    assert SECRET not in str(webhook.received)


def test_an_outage_is_told_even_if_the_store_is_down(start, broken, webhook, tmp_path):
    (tmp_path / "file").touch()
    after = start(str(tmp_path / "file/store"))
    broken.add("sweep a")
    after(0, 61, 61)
    broken.clear()
    after(3, 3, 3)
    assert webhook.headings() == [("errors", "CHECKER FAILED"), ("errors", "RECOVERED")]
