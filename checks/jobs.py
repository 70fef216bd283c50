"""What only the job that made a run can know."""

from crossfoot.checks import Evidence, Offence, check


@check(severity="warning")
def job_succeeded(job: str, succeeded: bool, ending: str) -> Evidence:
    """The job's command exits with code 0.

    The run adds up, but the benchmark or its wrapper says that something went wrong. This is asked
    only of a job's run that has no error, and no severity or waiver in the policy changes it.

    Problem: The job's command failed.

    Next: Read the end of the job's log. If the failure does not touch the scores, accept the run:
    `crossfoot accept RUN --by NAME --reason TEXT`.
    """
    failures = [] if succeeded else [Offence(f"The command of job {job} {ending}.")]
    return Evidence(1, failures, None)
