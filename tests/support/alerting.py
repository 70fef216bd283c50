"""A store and its receivers, and small reports of one night's runs, for tests of alerts."""

import os
from datetime import UTC, datetime

from msgspec.structs import replace

from crossfoot import recording
from crossfoot.alerts import job_messages
from crossfoot.alerts.notifier import Notifier
from crossfoot.redaction import redact
from crossfoot.reports.context import JobRun, Links
from crossfoot.reports.model import Attempt, CheckedFile, Example, worst
from crossfoot.settings import Settings
from crossfoot.storage.files import Files
from crossfoot.storage.names import sortable
from crossfoot.storage.store import Store
from crossfoot.storage.summaries import Circumstances, JobStart
from support.sample_reports import finding, report

PAGERDUTY = "pagerduty://integration@key?wait=0"


class Site:
    """Errors go to a pager and a webhook, and warnings to another webhook."""

    def __init__(self, store, webhook):
        self.store, self.webhook, self.policy = store, webhook, {}
        self.urls = {
            "error_urls": f"{PAGERDUTY} {webhook.url('errors')}",
            "warning_urls": webhook.url("warnings"),
        }

    @property
    def settings(self):
        return Settings(reports=str(self.store), policy=self.policy, **self.urls)

    @property
    def notifier(self):
        """Each stands for another process."""
        return Notifier(self.settings, Files(str(self.store)))

    def queue(self, run, links=None, trial=False, job=None, **options):
        """Stores a report and queues its alerts."""
        store = Store(str(self.store))
        known = Circumstances(job=job and JobStart(job.job, job.sut, sortable(job.started)))
        stored = replace(run, trial=trial, journal=redact(run.journal))
        entry = store.reports.add(stored, circumstances=known)
        links = links or Links()
        return recording.queue_alerts(store, self.settings, entry, links, job=job, **options).said

    def check(self, *runs, **options):
        for each in runs:
            said = self.queue(each, **options)
            self.notifier.deliver(each.journal)
        return said

    def call(self, method, *arguments, **options):
        getattr(self.notifier, method)(*arguments, **options)
        self.notifier.deliver()

    def job_failed(self, job):
        recording.record_lost(Store(str(self.store)), "Its job left no run.", job=job)
        self.call("job_problem", job, job_messages.turn_failed(job, []))

    def accept(self, run):
        errors = [each.check for each in run.findings if each.needs_decision]
        return recording.accept(self.settings, run.journal, "Ada", "Known.", errors)

    def wait(self, seconds):
        """Makes every file in the store older."""
        for file in self.store.rglob("*"):
            os.utime(file, (file.stat().st_mtime - seconds,) * 2)

    @property
    def heard(self):
        return ", ".join(map(":".join, self.webhook.headings()))

    @property
    def last(self):
        message = self.webhook.about("")[-1]
        return f"{message['title']}\n{message['message']}"

    @property
    def events(self):
        pages = (each for each in self.webhook.received if "event_action" in each)
        return [(each["event_action"], each["dedup_key"]) for each in pages]

    @property
    def open_incidents(self):
        last = {key: action for action, key in self.events}
        return {key for key, action in last.items() if action == "trigger"}


def night(day, *, folder="runs", sampled=False, count=1, tasks=("general",), **verdicts):
    """A run on that day, with a verdict for each model: night(1, a="error", b="pass")."""
    findings, attempts = [], []
    for sut, verdict in verdicts.items():
        own = [] if verdict == "pass" else [len(findings)]
        examples = [Example(sut=sut, prompt_id="p1", line=7)]
        findings += [finding(verdict, count=count, examples=examples) for _ in own]
        attempts += [
            Attempt(
                sut=sut, benchmark=task, verdict=verdict, findings=own, sampled=sampled, score=0.5
            )
            for task in tasks
        ]
    journal = f"/{folder}/journal-run-{day}.jsonl"
    return report(
        *findings,
        journal=journal,
        started=f"2026-09-{day:02}T02:00:01+00:00",
        finished=True,
        suts=list(verdicts),
        benchmarks=list(tasks),
        attempts=attempts,
        files=[CheckedFile("journal", journal, f"{day} {verdicts} {count}")],
    )


def unnamed(day, **options):
    """A run that died before it named its model."""
    return replace(
        night(day, a="error", **options), suts=[], benchmarks=[], attempts=[], finished=False
    )


def with_findings(run, *findings):
    verdict = worst(each.severity for each in findings)
    own = list(range(len(findings)))
    attempts = [replace(each, verdict=verdict, findings=own) for each in run.attempts]
    return replace(run, verdict=verdict, findings=list(findings), attempts=attempts)


def job(day, sut="a", code=0):
    return JobRun(
        job="nightly",
        sut=sut,
        started=datetime(2026, 9, day, 2, tzinfo=UTC),
        ending=f"exited with code {code}",
        succeeded=not code,
        log=f"/logs/{day}.log",
    )
