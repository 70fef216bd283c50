"""The one entry to alerts. Its methods decide and queue, and `deliver` sends."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from crossfoot.alerts import compose
from crossfoot.alerts.context import JobResult, JobRun, Links
from crossfoot.alerts.message import Alert
from crossfoot.alerts.outbox import Outbox, send_unrecorded
from crossfoot.reports.model import Attempt, RunReport, Verdict
from crossfoot.settings import Settings
from crossfoot.storage.files import Files, StoreError
from crossfoot.storage.names import location_key, safe_name


class Notifier:
    def __init__(self, settings: Settings, files: Files) -> None:
        self._settings = settings
        self._outbox = Outbox(settings, files)

    def run_checked(
        self,
        report: RunReport,
        links: Links,
        *,
        job: JobRun | None = None,
        trial: bool = False,
        again: bool = False,
        summed_up: bool = False,
    ) -> str:
        if trial and not again:
            return "A trial sends no alert."
        alert = compose.about_run(report, links.flow_run, overridden=trial)
        return self._outbox.post(alert, again=again, summed_up=summed_up)

    def run_accepted(
        self, report: RunReport, attempts: Sequence[Attempt], by: str, reason: str
    ) -> str:
        alert = compose.about_run(replace(report, verdict="pass", findings=[]))
        return self._outbox.post(replace(alert, lines=[f"Accepted by {by}: {reason}"]))

    def check_failed(
        self,
        journal: str,
        *details: str,
        link: str | None = None,
        report: RunReport | None = None,
        summed_up: bool = False,
    ) -> str:
        findings = compose.about_run(report).lines if report else []
        alert = compose.about_failed_check(journal, *details, *findings, link=link)
        return self._post(alert, summed_up)

    def failed(
        self, subject: str, what: str, *details: str, link: str | None = None, warning: bool = False
    ) -> str:
        alert = compose.about_failure(safe_name(subject), what, *details, link=link)
        return self._post(replace(alert, level="warning", audience="warning") if warning else alert)

    def works_again(self, subject: str, headline: str = "serve works again") -> str:
        alert = replace(compose.about_working(), subject=safe_name(subject), headline=headline)
        with suppress(StoreError):
            return self._outbox.post(alert)
        return "Nothing new to tell."

    def job_failed(self, job: JobRun) -> str:
        problem = f"The command {job.ending}. Its output is in {job.log}."
        return self._post(compose.about_job(job.job, f"{job.sut} {job.started}", problem, job.link))

    def job_ended(
        self, job: str, started: datetime, results: Sequence[JobResult], link: str | None = None
    ) -> str:
        lines = [f"{each.sut}: {each.state}" for each in results]
        alert = compose.about_job(job, str(started), "", link)
        headline = f"job {job} ended"
        return self._post(
            replace(alert, level="warning", audience="warning", headline=headline, lines=lines)
        )

    def job_missed(self, job: str, due: datetime, link: str | None = None) -> str:
        return self.failed(
            f"schedule {job}", f"start job {job}", f"It was due at {due}.", link=link
        )

    def job_started(self, job: str) -> str:
        return self.works_again(f"schedule {job}", f"job {job} runs again")

    def first_sweep_done(self, folder: str, verdicts: Mapping[str, Verdict | None]) -> str:
        return self._outbox.post(compose.about_backlog(folder, verdicts))

    def deliver(self, journal: str | None = None, *, at_once: bool = False) -> None:
        self._outbox.deliver(journal and location_key(journal))

    def _post(self, alert: Alert, summed_up: bool = False) -> str:
        try:
            return self._outbox.post(alert, summed_up=summed_up)
        except StoreError:
            send_unrecorded(alert, self._settings)
            return alert.title
