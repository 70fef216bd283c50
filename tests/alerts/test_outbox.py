import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.compose import about_failure, about_run
from crossfoot.alerts.outbox import Outbox
from crossfoot.settings import Settings
from crossfoot.storage.files import Files
from support.receivers import SECRET
from support.sample_reports import finding, report

PASS = about_run(report())
WARNING = about_run(report(finding("warning")))
ERROR = about_run(report(finding()))
OTHER_ERROR = about_run(report(finding(count=2)))
FAILURE = about_failure(ERROR.subject, "check run-1", "It crashed.")


@pytest.fixture
def open_outbox(tmp_path, webhook):
    """Each call stands for another process."""

    def open_(**urls):
        usual = {"error_urls": webhook.url("errors"), "warning_urls": webhook.url("warnings")}
        return Outbox(Settings(**usual | urls), Files(str(tmp_path)))

    return open_


def tell(outbox, alert, **options):
    outcome = outbox.post(alert, **options)
    outbox.deliver(alert.subject)
    return outcome


def make_old(folder, pattern):
    [file] = folder.rglob(pattern)
    os.utime(file, (time.time() - 3600,) * 2)


@pytest.mark.parametrize(
    ("alerts", "heard"),
    [
        ([PASS, PASS], ""),
        ([ERROR, ERROR], "errors:ERROR"),
        ([WARNING, WARNING], "warnings:WARNING"),
        ([ERROR, OTHER_ERROR], "errors:ERROR, errors:ERROR"),
        ([ERROR, WARNING], "errors:ERROR, warnings:WARNING"),
        ([ERROR, PASS, PASS], "errors:ERROR, errors:RECOVERED"),
        ([WARNING, PASS], "warnings:WARNING, warnings:RECOVERED"),
        ([ERROR, PASS, ERROR], "errors:ERROR, errors:RECOVERED, errors:ERROR"),
        ([FAILURE, FAILURE, ERROR], "errors:CHECKER FAILED, errors:ERROR"),
        ([FAILURE, PASS], "errors:CHECKER FAILED, errors:RECOVERED"),
        ([ERROR, FAILURE, ERROR, ERROR], "errors:ERROR, errors:CHECKER FAILED, errors:ERROR"),
    ],
)
def test_only_news_is_sent(open_outbox, webhook, alerts, heard):
    for alert in alerts:
        tell(open_outbox(), alert)
    assert ", ".join(map(":".join, webhook.headings())) == heard


def test_notify_again_repeats_an_alert(open_outbox, webhook):
    tell(open_outbox(), ERROR)
    tell(open_outbox(), ERROR, again=True)
    assert webhook.headings() == [("errors", "ERROR")] * 2


def test_what_a_summary_told_is_not_told_by_a_rerun(open_outbox, webhook):
    tell(open_outbox(), ERROR, summed_up=True)
    tell(open_outbox(), ERROR)
    assert webhook.received == []
    tell(open_outbox(), OTHER_ERROR)
    assert "findings changed" in webhook.received[0]["title"]


def test_an_alert_that_was_only_logged_is_sent_once_there_is_a_url(open_outbox, webhook):
    assert "only logged" in tell(open_outbox(error_urls="", warning_urls=""), ERROR)
    tell(open_outbox(), ERROR)
    assert webhook.headings() == [("errors", "ERROR")]


def test_pending_alerts_arrive_once_and_in_order(open_outbox, webhook, tmp_path):
    outbox = open_outbox(error_urls=f"{webhook.url('pager')} {webhook.url('chat')}")
    webhook.down.add("pager")
    for alert in ERROR, PASS:
        with pytest.raises(DeliveryError, match=r"stays pending: error URL 1 \(JSON\): HTTP 503"):
            tell(outbox, alert)
    webhook.down.clear()
    outbox.deliver()
    outbox.deliver()
    assert webhook.headings() == [
        ("chat", "ERROR"),
        ("chat", "RECOVERED"),
        ("pager", "ERROR"),
        ("pager", "RECOVERED"),
    ]
    assert not any((tmp_path / "outbox").iterdir())
    for file in tmp_path.rglob("*.*"):
        assert SECRET not in f"{file}{file.read_text()}"


def test_a_damaged_pending_alert_does_not_hold_up_the_others(open_outbox, webhook, tmp_path):
    open_outbox().post(ERROR)
    (tmp_path / "outbox" / "a+0000+x.json").write_text("{")
    with pytest.raises(DeliveryError, match="damaged"):
        open_outbox().deliver()
    assert webhook.headings() == [("errors", "ERROR")]


def test_a_url_that_stays_down_is_reported_to_the_others(open_outbox, webhook, tmp_path):
    webhook.down.add("errors")
    open_outbox().post(ERROR)
    make_old(tmp_path / "outbox", "*.json")
    for _ in range(2):
        with pytest.raises(DeliveryError):
            open_outbox().deliver()
    assert webhook.headings("item-answered-once") == [("warnings", "CHECKER FAILED")]


def test_racing_checks_send_one_message(open_outbox, webhook):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: tell(open_outbox(), ERROR), range(8)))
    assert webhook.headings() == [("errors", "ERROR")]


def test_the_claim_of_a_killed_sender_runs_out(open_outbox, webhook, tmp_path):
    open_outbox().post(ERROR)
    [pending] = (tmp_path / "outbox").iterdir()
    content = pending.read_bytes()
    open_outbox().deliver()
    # As if the sender had been killed between sending and recording it.
    pending.write_bytes(content)
    next(tmp_path.rglob("*.sent")).unlink()
    make_old(tmp_path, "*.claim-0")
    open_outbox().deliver()
    assert len(webhook.received) == 2
