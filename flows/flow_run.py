"""A flow's dealings with its own flow run: what it was asked, and what its page in the UI shows."""

import json
import logging
import os
import re
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import pairwise
from typing import Any, ParamSpec
from urllib.parse import quote

import msgspec
from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext
from prefect.logging import get_logger
from prefect.logging.handlers import APILogHandler
from prefect.states import Failed
from prefect.utilities.urls import url_for

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import STANDARD_LOGGER
from crossfoot.redaction import redact
from crossfoot.rendering import markdown
from crossfoot.reports import wording
from crossfoot.reports.context import Links
from crossfoot.reports.model import Finding, RunReport
from crossfoot.reports.plain import printable
from crossfoot.service.connection import pages_url, presentable
from crossfoot.service.queueing import (
    CHECK_FLOW,
    CHECKER_FAILED,
    REQUEUED,
    as_parameter,
    from_parameter,
    is_automatic,
)
from crossfoot.settings import Settings, load_settings
from crossfoot.storage.files import Files
from crossfoot.storage.names import Entry, run_name
from crossfoot.storage.reports import PAGE, ROWS

Arguments = ParamSpec("Arguments")
_MOST_TAGS = 10  # of each kind
_MOST_ROWS = 500
_LONGEST_MESSAGE = 600


def current_flow_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    return context.flow_run


def current_link() -> str | None:
    """Returns the address of the flow run's page, if the server has a UI."""
    return url_for(current_flow_run())


def flow_settings() -> Settings:
    """Reads the settings as they are now."""
    # A worker runs each flow in a folder that it then deletes, and with it a store kept there.
    is_placed = os.environ.get("CROSSFOOT_CONFIG") or os.environ.get("CROSSFOOT_REPORTS")
    if current_flow_run().work_pool_name and not is_placed:
        raise UsageError("A worker needs CROSSFOOT_CONFIG or CROSSFOOT_REPORTS in its environment.")
    return load_settings()


def opened_parameter(flow_run: FlowRun, name: str) -> str:
    """Returns the location in a parameter, and hides any credentials that were typed into it."""
    given = str(flow_run.parameters.get(name, ""))
    if flow_run.deployment_id:  # it may have been pasted into a form
        given = given.strip()
    if (hidden := as_parameter(given)) != given:
        flow_run.parameters[name] = hidden
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, parameters=flow_run.parameters)
        return given
    return from_parameter(given)


def is_attended() -> bool:
    """Says whether a person started the flow run, with a form or with Retry, and sees it end."""
    flow_run = current_flow_run()
    by_event = flow_run.created_by is not None and flow_run.created_by.type == "AUTOMATION"
    unasked = is_automatic(flow_run) or flow_run.auto_scheduled or by_event
    return flow_run.deployment_id is not None and (not unasked or is_retried())


def is_retried() -> bool:
    """Says whether a person, and not the supervisor, started it again after it last ended."""
    states = past_states()
    restarts = [new for old, new in pairwise(states) if old.is_final() and not new.is_final()]
    return bool(restarts) and restarts[-1].name != REQUEUED


def past_states() -> list[State[Any]]:
    """Returns the flow run's states, oldest first."""
    with get_client(sync_client=True) as client:
        states = client.read_flow_run_states(current_flow_run().id)
    return sorted(states, key=lambda state: state.timestamp)


def failed_state(name: str, error: CrossfootError) -> State[Any]:
    return Failed(name=name, message=redact(str(error)), data=error)


def guarded(flow: Callable[Arguments, State[Any]]) -> Callable[Arguments, State[Any]]:
    """Turns a flow's exception into a state. Prefect would keep its text, which can be secret."""

    @wraps(flow)
    def guarded_flow(*args: Arguments.args, **kwargs: Arguments.kwargs) -> State[Any]:
        try:
            return flow(*args, **kwargs)
        except Exception as error:
            return failed_state(CHECKER_FAILED, presentable(error))

    return guarded_flow


def _is_not_from_a_check(record: logging.LogRecord) -> bool:
    """Drops Prefect's lines about a check's tasks, which would bury the findings."""
    return getattr(record, "flow_name", None) != CHECK_FLOW


def _is_not_our_own_ending(record: logging.LogRecord) -> bool:
    """Drops the traceback that Prefect logs for a failed state that we return, or for Ctrl-C."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, CrossfootError | KeyboardInterrupt)


# Within a flow run, Crossfoot's own log also goes to the flow run's page.
_to_prefect = APILogHandler()
_to_prefect.addFilter(lambda _record: FlowRunContext.get() is not None)
STANDARD_LOGGER.addHandler(_to_prefect)
get_logger("task_runs").addFilter(_is_not_from_a_check)
get_logger("flow_runs").addFilter(_is_not_our_own_ending)


def trial_note(overrides: dict[str, Any]) -> str:
    why = f"the policy overrides {json.dumps(overrides)}" if overrides else "another run's record"
    return f"A trial with {redact(why)}: it changes no state."


def in_brief(report: RunReport) -> str:
    """Sums a report up in one line, for the state of the flow run."""
    crashed = [f"The check {check.id} crashed." for check in report.crashed]
    causes = [*crashed, *(finding.message for finding in _causes(report))]
    return _cut(_unlinked(" ".join([wording.meaning(report), *causes[:1]])), _LONGEST_MESSAGE)


def log_causes(report: RunReport) -> None:
    """Puts the findings in the flow run's log, since its page opens there."""
    for finding in _causes(report):
        level = logging.ERROR if finding.severity == "error" else logging.WARNING
        get_run_logger().log(level, "%s: %s", finding.check, _unlinked(finding.message))


def label_flow_run(report: RunReport) -> None:
    """Names and tags the flow run."""
    flow_run, ours = current_flow_run(), ("sut", "benchmark", "trial")
    tags = {tag for tag in flow_run.tags if tag.partition(":")[0] not in ours}
    tags |= subject_tags(report.suts[:_MOST_TAGS], report.benchmarks[:_MOST_TAGS])
    trial = ["trial"] if report.trial else []
    words = [*trial, _cut(", ".join(report.suts), 60), _cut(run_name(report.journal), 120)]
    name = " ".join(filter(None, words))
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=name, tags=sorted({*tags, *trial}))


def subject_tags(suts: Sequence[str], benchmarks: Sequence[str]) -> set[str]:
    tags = [*(f"sut:{each}" for each in suts), *(f"benchmark:{each}" for each in benchmarks)]
    return {_cut(tag, 120) for tag in tags}


def report_links(files: Files, entry: Entry) -> Links:
    """Links to a stored report: by URL if a `serve` shows the store, and else by its path."""
    flow_run = current_link()
    with get_client(sync_client=True) as client:
        pages = pages_url(client, files) if flow_run else None

    def place(name: str) -> str:
        path = entry.attachment_path(name)
        return pages + quote(path, safe="/+") if pages else files.address(path)

    has_rows = files.age(entry.attachment_path(ROWS)) is not None
    return Links(place(PAGE), place(ROWS) if has_rows else None, flow_run)


def publish_artifacts(report: RunReport, links: Links, notes: list[str]) -> None:
    """Publishes a summary that stands on its own, and the tables, as artifacts."""
    places = {"HTML report": links.report, "Offending rows (CSV)": links.rows}
    opening = [
        *(f"**{markdown.escaped(note)}**" for note in notes),
        " · ".join(_link(name, place) for name, place in places.items() if place),
    ]
    summary = markdown.joined([*opening, markdown.summary(report)])
    description = markdown.joined([markdown.escaped(in_brief(report)), *opening])
    create_markdown_artifact(summary, "crossfoot-summary", description)
    for name, rows in msgspec.structs.asdict(report.tables).items():
        if rows:
            shown = msgspec.json.decode(msgspec.json.encode(rows[:_MOST_ROWS]))  # NaN becomes null
            cut = f"The first {_MOST_ROWS} of {len(rows):,} rows." if rows[_MOST_ROWS:] else None
            create_table_artifact(shown, f"crossfoot-{name}-table", cut)


def _link(name: str, place: str) -> str:
    is_page = place.startswith(("http://", "https://"))
    return f"[{name}](<{place}>)" if is_page else f"{name}: {markdown.code(place)}"


def _causes(report: RunReport) -> list[Finding]:
    """Returns the findings that decide the verdict, errors first."""
    findings = (finding for finding in report.findings if finding.needs_decision)
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _unlinked(text: str) -> str:
    """Breaks up a URL in an id, of which the UI's log would make a link."""
    return re.sub(r"(?<=http)(s?://)", r" \1", printable(text), flags=re.IGNORECASE)


def _cut(text: str, limit: int) -> str:
    shown = printable(text)
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"
