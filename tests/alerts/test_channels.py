import logging
from logging.handlers import BufferingHandler

import pytest
from click.testing import CliRunner

from crossfoot.alerts import service_messages
from crossfoot.alerts.channels import Channel, channels_for, validate_channels
from crossfoot.alerts.sending import send
from crossfoot.cli import main
from crossfoot.errors import UsageError
from crossfoot.settings import Settings
from support.alerting import PAGERDUTY
from support.receivers import SECRET, free_port

ALERT = service_messages.test("error")


def test_a_refusal_is_retried_and_reported_without_the_url(webhook, monkeypatch):
    webhook.down.add("errors")
    root_log = BufferingHandler(100)
    monkeypatch.setattr(logging.root, "handlers", [root_log])
    sent = send(Channel("error URL 1", webhook.url("errors")), ALERT, retries=2)
    assert (webhook.refused, sent.failure) == (3, "error URL 1 (JSON): HTTP 503")
    assert root_log.buffer == []


def test_a_closed_port_is_reported():
    sent = send(Channel("error URL 1", f"json://127.0.0.1:{free_port()}"), ALERT)
    assert (sent.reached, sent.failure) == (
        set(),
        "error URL 1 (JSON): no connection, or no answer",
    )


def test_a_receiver_may_take_longer_than_apprise_would_wait(webhook):
    webhook.slow["errors"] = 4.2
    sent = send(Channel("error URL 1", webhook.url("errors")), ALERT, retries=2)
    assert (sent.failure, sent.doubt, len(webhook.received)) == (None, None, 1)


def test_errors_fall_back_on_the_warning_urls_but_not_the_other_way():
    assert len(channels_for("error", Settings(warning_urls="json://a json://b"))) == 2
    assert channels_for("warning", Settings(error_urls="json://a")) == []


def test_a_mistyped_url_is_named_by_its_place():
    with pytest.raises(UsageError, match=r"^warning URL 2 is not a URL that Apprise can use\.$"):
        validate_channels(Settings(warning_urls=f"json://127.0.0.1 slak://{SECRET}"))


def test_the_test_alert_reaches_both_audiences(webhook):
    result = CliRunner().invoke(main, ["test-alert"], env=webhook.environment)
    assert result.exit_code == 0
    assert webhook.headings() == [("errors", "TEST"), ("warnings", "TEST")]


def test_the_test_alert_tries_every_url_and_fails_if_one_does(webhook):
    webhook.down.add("errors")
    result = CliRunner().invoke(main, ["test-alert"], env=webhook.environment)
    assert result.exit_code == 3
    assert "error URL 1 (JSON): HTTP 503" in result.stderr
    assert SECRET not in result.output
    assert webhook.headings() == [("warnings", "TEST")]


def test_the_test_alert_needs_a_url():
    unset = {"CROSSFOOT_ERROR_URLS": "", "CROSSFOOT_WARNING_URLS": ""}
    result = CliRunner().invoke(main, ["test-alert"], env=unset)
    assert result.exit_code == 2
    assert "CROSSFOOT_ERROR_URLS" in result.stderr


def test_the_test_alert_leaves_no_incident_open_and_says_that_warnings_go_nowhere(site):
    urls = {"CROSSFOOT_ERROR_URLS": PAGERDUTY, "CROSSFOOT_WARNING_URLS": ""}
    result = CliRunner().invoke(main, ["test-alert"], env=urls)
    assert "warnings and digests are only logged" in result.stdout
    assert (len(site.events), site.open_incidents) == (2, set())
