"""The one flow that checks a run, under `run`, `serve` and a work pool alike, and its tasks."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial, wraps
from posixpath import basename, dirname
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, Task, get_client
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed
from structlog.contextvars import bind_contextvars, bound_contextvars

from crossfoot import pipeline, recording
from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.notifier import Notified, Notifier
from crossfoot.engine.harness import Inputs
from crossfoot.engine.run import Run
from crossfoot.errors import CrossfootError, ExitCode, UsageError
from crossfoot.flows.flow_run import (
    current_flow_run,
    current_link,
    failed_state,
    flow_settings,
    in_brief,
    is_attended,
    is_retried,
    label_flow_run,
    log_causes,
    opened_parameter,
    past_states,
    publish_artifacts,
    report_links,
    subject_tags,
    trial_note,
)
from crossfoot.logs import log
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.releases.pages import refresh_pages
from crossfoot.releases.status import RunStanding
from crossfoot.reports.context import JobRun, Links
from crossfoot.reports.model import RunReport, Verdict, unchecked
from crossfoot.schemas.discovery import find_journals, only_journal, recognise, scan_run
from crossfoot.service.connection import prefect_server, presentable
from crossfoot.service.local_server import LocalServer
from crossfoot.service.queueing import (
    ALERT_NOT_DELIVERED,
    BAD_REQUEST,
    CHECK_FLOW,
    CHECKER_FAILED,
    CHECKS_CRASHED,
    VERDICT_NAMES,
    WITH_VERDICT,
    as_parameter,
    is_automatic,
)
from crossfoot.service.supervisor import delete_artifacts, hold_back
from crossfoot.settings import Settings, load_settings
from crossfoot.storage.jobs import JobRecords
from crossfoot.storage.names import Entry, absolute, journal_version, run_name
from crossfoot.storage.store import Store

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_CANDIDATES = 20  # runs that a Retry reads in its search for the rerun


class CheckError(CrossfootError):
    """The result of a `check_run` that did not end well. It holds the report, if there is one."""

    def __init__(self, message: str, report: RunReport | None = None) -> None:
        super().__init__(message)
        self.report = report


class ErrorsFound(CheckError):
    """What a Python caller gets in place of the report when a run has errors."""

    exit_code = ExitCode.ERRORS_FOUND


class CheckRequest:
    """What one flow run is to check. It is no dataclass, since Prefect would copy that."""

    def __init__(
        self,
        journal: str,
        settings: Settings,
        record: str | None = None,
        overrides: dict[str, Any] | None = None,
        notify_again: bool = False,
        note: str | None = None,
    ) -> None:
        self.journal, self.record, self.note = journal, record, note
        self.settings, self.overrides = settings, overrides or {}
        self.notify_again = notify_again
        self.store = _store_at(absolute(settings.reports))


@lru_cache(maxsize=1)
def _store_at(location: str) -> Store:
    """Keeps one store for the checks of a process, so that each old report is read only once."""
    return Store(location)


class _SignedInFlow(Flow[..., Any]):
    """A flow that, called from Python, finds or starts a server that asks for a password.

    Left to itself, Prefect would start an open server, or not know the password of ours.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if FlowRunContext.get():  # a subflow runs where its parent does
            return super().__call__(*args, **kwargs)
        with prefect_server() as server:
            if server:
                server.wait()
            return super().__call__(*args, **kwargs)


@partial(_SignedInFlow, name=CHECK_FLOW, persist_result=False, retries=0)
def check_run(
    run: str,
    record: str = "",
    policy_overrides: dict[str, Any] = {},  # noqa: B006
    notify_again: bool = False,
) -> State[Any]:
    """Checks that the numbers of one benchmark run add up, and alerts if they do not.

    Args:
        run: A journal or log, or a folder with one run in it: an absolute path, or a URL.
        record: The run's benchmark record. Leave it empty to use the one beside the journal.
        policy_overrides: Changes to the policy, such as {"thresholds": {"lost_share": 0.05}}.
            They make this check a trial, which is stored and changes no state.
        notify_again: Send the alert even if the same findings were sent before.
    """
    request = frames = report = None
    try:
        request = _request(policy_overrides, notify_again)
        with bound_contextvars(run_id=run_name(request.journal)):
            frames = read(request)
            report = _evaluate(frames)
            entry, links = store(request, frames, report)
            notified: Notified = alert(request, entry, links, frames.inputs.job).result()
            return _deliver_and_end(request, report, notified.standing, links)
    except Exception as error:
        return _end_without_verdict(presentable(error), request, frames, report)


def call_check_run(
    journal: str, record: str | None, server: LocalServer | None
) -> tuple[RunReport, CrossfootError | None]:
    """Calls the flow for `crossfoot run`. Returns the report, and any problem beyond it."""
    try:
        if server:
            server.wait()
        state = check_run(as_parameter(journal), as_parameter(record or ""), return_state=True)
    except Exception as error:  # Prefect is out of reach, and the findings are told all the same
        settings, failure = load_settings(), presentable(error)
        report = pipeline.check(journal, Inputs(settings, record)).report
        _alert_of_failure(CheckRequest(journal, settings), failure, report)
        return report, failure
    result = state.result(raise_on_failure=False)
    if isinstance(result, RunReport):
        return result, None
    if not isinstance(result, CheckError):  # a usage error, which holds for every run
        raise result
    report = result.report or unchecked(journal, str(result).rstrip("."))
    return report, None if isinstance(result, ErrorsFound) and report.verdict == "error" else result


def _request(overrides: dict[str, Any], notify_again: bool) -> CheckRequest:
    """Works out from the flow run's parameters what is to be checked."""
    flow_run, settings = current_flow_run(), flow_settings()
    if flow_run.run_count > 1:
        with get_client(sync_client=True) as client:
            delete_artifacts(client, flow_run.id)
    run, record = (opened_parameter(flow_run, name) for name in ("run", "record"))
    if not run:
        raise UsageError("Name the run to check.")
    note = None
    if not (record or overrides) and (successor := _successor(run, settings)):
        old, new = (basename(redact(each)) for each in (run, successor))
        run, note = successor, f"{old} has been replaced by {new}, so this is a check of that run."
    journal = only_journal(run)
    if not recognise(journal) and is_attended():
        raise UsageError(f"{journal} is not the journal or log of a run.")
    return CheckRequest(journal, settings, record or None, overrides, notify_again, note)


def _successor(journal: str, settings: Settings) -> str | None:
    """Finds, for a Retry, the rerun that has taken the place of a faulty or deleted run.

    That is the latest run in the same folder, among those of the same models and benchmarks.
    """
    flow_run = current_flow_run()
    if not (flow_run.deployment_id and is_retried()):
        return None
    outcomes = [each.name for each in past_states() if each.name in WITH_VERDICT]
    if not (outcomes or is_automatic(flow_run)):  # the path may have been mistyped
        return None
    try:
        since = journal_version(journal).modified
        if set(outcomes) == {VERDICT_NAMES["pass"]} or files.is_folder(journal):
            return None
    except CrossfootError:  # it is gone
        since = 0
    subjects = {tag for tag in flow_run.tags if tag.startswith(("sut:", "benchmark:"))}
    with suppress(CrossfootError):
        others = set(find_journals(dirname(journal), lambda _problem: None)) - {journal}
        dated = sorted(((journal_version(each).modified, each) for each in others), reverse=True)
        later = [each for modified, each in dated if modified >= since]
        if not subjects:  # it never named its model, so only a lone run can be its rerun
            return later[0] if len(later) == 1 else None
        for each in later[:_MOST_CANDIDATES]:
            header = pipeline.read(each, Inputs(settings)).header
            if subjects <= subject_tags(header.suts, header.benchmarks):
                return each
        return later[0] if not since and len(later) == 1 else None
    return None


def _evaluate(run: Run) -> RunReport:
    """Does what `pipeline.evaluate` does, with a task for each step."""
    if run.header.run_id:
        bind_contextvars(run_id=run.header.run_id)
    with suppress(ErrorsFound):  # a task that finds errors shows as failed, and the check goes on
        validate(run)
    for family in pipeline.families(run):
        with suppress(ErrorsFound):
            reconcile(run, family)
    return conclude(run)


def _deliver_and_end(
    request: CheckRequest, report: RunReport, standing: RunStanding, links: Links
) -> State[Any]:
    """Sends the alerts, fills in the flow run's page, and returns its last state."""
    undelivered = None
    try:
        deliver(request)
    except DeliveryError as error:  # the alert stays pending, and the check goes on
        undelivered = error
    verdict, notes = report.verdict, [request.note] if request.note else []
    if report.trial:
        notes.append(trial_note(request.overrides))
    elif verdict != "error" and standing.state == "blocked":
        verdict = "error"  # a check with fewer of the run's files clears no error
        notes.append(f"An error that an earlier check found still stands. {standing.reason}")
    log_causes(report)
    publish(report, links, notes)
    if current_flow_run().deployment_id:  # `run` does this once, after all its checks
        refresh_pages(request.settings)

    message = " ".join([*notes, in_brief(report)] if verdict == report.verdict else notes)
    if report.crashed:
        state = failed_state(CHECKS_CRASHED, CheckError(message, report))
    else:
        state = _verdict_state(verdict, message, report)
    if undelivered:
        with get_client(sync_client=True) as client:
            hold_back(client, current_flow_run(), state, request.journal, request.store.files)
        return failed_state(ALERT_NOT_DELIVERED, CheckError(f"{undelivered} {message}", report))
    return state


def _end_without_verdict(
    error: CrossfootError, request: CheckRequest | None, run: Run | None, report: RunReport | None
) -> State[Any]:
    """Turns any failure into the flow run's last state, and alerts unless a person caused it."""
    log.error(str(error))
    if current_flow_run().deployment_id:
        is_mistake = run is None and is_attended()
    else:
        is_mistake = isinstance(error, UsageError)
    if is_mistake:
        return failed_state(BAD_REQUEST, error)
    if request and not (run.is_trial if run else request.overrides):
        _alert_of_failure(request, error, report, current_link())
    return failed_state(CHECKER_FAILED, CheckError(str(error), report))


def _alert_of_failure(
    request: CheckRequest, error: CrossfootError, report: RunReport | None, link: str | None = None
) -> None:
    """Includes the findings if there are any, since they may be stored nowhere."""
    journal, settings, reports = request.journal, request.settings, request.store
    try:
        recording.check_failed(
            reports,
            settings,
            journal,
            str(error),
            link=link,
            report=report,
            job=JobRecords(reports.files).of(journal),
            summed_up=reports.backlogs.holds(journal),
        )
        Notifier(settings, reports.files).deliver(journal)
    except Exception as undelivered:
        log.error(str(presentable(undelivered)))


def _verdict_state(verdict: Verdict, message: str, report: RunReport | None = None) -> State[Any]:
    name = VERDICT_NAMES[verdict]
    if verdict == "error":
        return Failed(name=name, message=message, data=ErrorsFound(message, report))
    return Completed(name=name, message=message, data=report)


def _task(name: str) -> Callable[[Callable[Arguments, Result]], Task[Arguments, Result]]:
    """Makes a task whose exceptions are safe to show. Prefect keeps their text in its state."""

    def decorate(work: Callable[Arguments, Result]) -> Task[Arguments, Result]:
        @wraps(work)
        def safe_work(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            try:
                return work(*args, **kwargs)
            except Exception as error:
                raise presentable(error) from None

        return Task(
            safe_work, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0
        )

    return decorate


@_task("read")
def read(request: CheckRequest) -> Run:
    """Reads the run's files, once."""
    scan = scan_run(request.journal)
    sha256 = scan.files[0].sha256 if scan.files and scan.keys else None
    inputs = recording.inputs_for(
        request.store,
        request.settings,
        scan,
        record=request.record,
        overrides=request.overrides,
        job=JobRecords(request.store.files).of(request.journal, sha256),
    )
    run = pipeline.read(request.journal, inputs, scan)
    log.info("Read the run.", journal=request.journal)
    return run


@_task("validate")
def validate(run: Run) -> State[Any]:
    """Validates each stage's frame against its schema."""
    counts = {stage: pipeline.validate(run, stage) for stage in pipeline.stages(run)}
    broken = ", ".join(f"{count:,} in {stage}" for stage, count in counts.items() if count)
    return _verdict_state("error" if broken else "pass", f"Schema violations: {broken or 'none'}.")


@_task("reconcile {family}")
def reconcile(run: Run, family: str) -> State[Any]:
    """Runs one family of checks."""
    results = pipeline.reconcile(run, family)
    message = " ".join(
        f"{status.capitalize()}: {', '.join(ids)}."
        for status in ("crashed", "failed", "skipped", "passed")
        if (ids := [result.id for result in results if result.status == status])
    )
    if all(result.status == "skipped" for result in results):
        return Completed(name="Skipped", message=message)
    return _verdict_state(pipeline.family_verdict(run, family), message)


@_task("conclude")
def conclude(run: Run) -> RunReport:
    """Folds the findings under their causes, and makes the report."""
    report = pipeline.evaluate(run)
    log.info("Checked.", verdict=report.verdict)
    return report


@_task("store")
def store(request: CheckRequest, run: Run, report: RunReport) -> tuple[Entry, Links]:
    """Adds the report, its pages and a copy of the record to the store."""
    link = current_link()
    entry = recording.store_report(
        request.store, run, report, flow_run_url=link, overrides=request.overrides
    )
    links = report_links(request.store.files, entry)
    log.info(f"Report: {links.report}")
    if links.rows:
        log.info(f"Offending rows: {links.rows}")
    return entry, links


@_task("alert")
def alert(request: CheckRequest, entry: Entry, links: Links, job: JobRun | None) -> State[Any]:
    """Queues a message if the findings are news."""
    notified = recording.queue_alerts(
        request.store,
        request.settings,
        entry,
        links,
        job=job,
        again=request.notify_again,
        summed_up=request.store.backlogs.holds(request.journal),
    )
    return Completed(message=notified.said, data=notified)


@_task("deliver")
def deliver(request: CheckRequest) -> None:
    """Sends the run's pending messages."""
    Notifier(request.settings, request.store.files).deliver(request.journal)


@_task("publish")
def publish(report: RunReport, links: Links, notes: list[str]) -> None:
    """Names and tags the flow run, and publishes the summary and the tables as artifacts."""
    label_flow_run(report)
    publish_artifacts(report, links, notes)
