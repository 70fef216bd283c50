import json
import logging
from logging.handlers import BufferingHandler

import pytest
import requests
from click.testing import CliRunner

from crossfoot.alerts.channels import Channel, DeliveryError, channels_for, validate_channels
from crossfoot.alerts.compose import about_run
from crossfoot.cli import main
from crossfoot.errors import UsageError
from crossfoot.settings import Settings
from support.receivers import SECRET, Mailbox, free_port
from support.sample_reports import finding, report

LINK = "http://127.0.0.1:4200/runs/flow-run/1"
MARKUP = "<!channel> @everyone <img src=x> [a](https://example.org) **b** &amp;"
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
PAGERDUTY = "pagerduty://integration@key"


@pytest.fixture
def vendor(webhook, monkeypatch):
    """Turns Apprise's calls to a vendor towards the loopback webhook."""
    send = requests.Session.send

    def send_to_loopback(session, request, **options):
        request.url = f"http://{webhook.address}/vendor"
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", send_to_loopback)
    return webhook.received


def long_alert():
    findings = [finding(check=f"check-{n}", message=MARKUP * 40) for n in range(9)]
    return about_run(report(*findings, suts=[MARKUP] * 50, benchmarks=[MARKUP] * 50), LINK)


@pytest.mark.parametrize(
    ("url", "limit", "text_of"),
    [
        (SLACK, 35_000, lambda sent: sent["attachments"][0]["text"]),
        (DISCORD, 2000, lambda sent: sent["content"]),
        (PAGERDUTY, 1024, lambda sent: sent["payload"]["summary"]),
    ],
)
def test_one_message_fits_the_channel_keeps_its_link_and_holds_no_markup(
    vendor, url, limit, text_of
):
    Channel("error URL 1", url).send(long_alert())
    [sent] = vendor
    assert len(text_of(sent)) <= limit
    assert text_of(sent).endswith(LINK)
    for active in "<!channel>", "@everyone", "<img", "[a]", "https://example", "**", "&amp;":
        assert active not in json.dumps(sent, ensure_ascii=False)


@pytest.mark.parametrize("url", [SLACK, DISCORD, PAGERDUTY])
def test_a_usual_id_arrives_as_it_is(vendor, url):
    uid = "general_purpose_ai_chat_benchmark-1.1-en_us"
    Channel("error URL 1", url).send(about_run(report(finding(), benchmarks=[uid])))
    assert uid in json.dumps(vendor)


def test_a_recovery_resolves_the_pagerduty_incident(vendor):
    channel = Channel("error URL 1", PAGERDUTY)
    channel.send(about_run(report(finding())))
    channel.send(about_run(report()))
    assert [each["event_action"] for each in vendor] == ["trigger", "resolve"]
    assert vendor[0]["dedup_key"] == vendor[1]["dedup_key"]


def test_email_arrives_with_ids_as_text():
    with Mailbox() as mailbox:
        Channel("error URL 1", mailbox.url).send(long_alert())
    [mail] = mailbox.received
    assert mail["Subject"].startswith("Crossfoot ERROR")
    assert LINK in mail.get_body().get_content()
    assert "<img" not in mail.get_body().get_content()


def test_a_refusal_is_retried_and_reported_without_the_url(webhook, monkeypatch):
    webhook.down.add("errors")
    root_log = BufferingHandler(100)
    monkeypatch.setattr(logging.root, "handlers", [root_log])
    with pytest.raises(DeliveryError) as raised:
        Channel("error URL 1", webhook.url("errors")).send(long_alert())
    assert webhook.refused == 3
    assert str(raised.value) == "error URL 1 (JSON): HTTP 503"
    assert root_log.buffer == []


def test_a_closed_port_is_reported():
    with pytest.raises(DeliveryError, match="no connection"):
        Channel("error URL 1", f"json://127.0.0.1:{free_port()}?wait=0").send(long_alert())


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
