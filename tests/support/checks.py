"""Checks a run as its flow run would, without Prefect."""

from crossfoot.service.run_check import Request, RunCheck


def check(journal, settings):
    """Returns the verdict."""
    work = RunCheck(Request(str(journal), settings))
    run = work.read()
    report = work.conclude(run)
    work.alert(report, work.keep(run, report, None, None))
    return report.verdict
