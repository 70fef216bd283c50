"""The journal is whole, and tells of one run that finished."""

from pandas import DataFrame

from crossfoot.checks import Evidence, Offence, Skip, check, offence, rows
from crossfoot.checks.jobs import stopped_by
from crossfoot.checks.modelbench.views.item_counts import ItemCounts
from crossfoot.checks.modelbench.views.plan import RUN_FINISHED, Milestones, Scheme
from crossfoot.engine.evidence import LAST_LINE
from crossfoot.reports.context import JobRun
from crossfoot.reports.wording import counted
from crossfoot.schemas.frames import Violation
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.run_entries import FINISHED, ITEMS_DONE, STARTED
from crossfoot.schemas.modelbench.stages import MODELS, NO_OUTCOME, RECORD_STAGES, SCORE_STAGES


@check(while_running=True)
def journal_readable(scan: JournalScan, running: bool) -> Evidence:
    """The file is a modelbench journal, within Crossfoot's limits.

    Nothing can be said of a run whose journal is empty or cannot be read.

    Problem: The journal cannot be read.

    Next: Make sure that this is the right file. If it is, run the benchmark again.
    """
    if running and scan.has_no_line:
        raise Skip("nothing has reached the disk yet")
    return Evidence(1, [Offence(scan.refusal)] if scan.refusal else [], unit=None)


@check(while_running=True)
def lines_intact(scan: JournalScan) -> Evidence:
    """Every line is one journal entry.

    What a damaged line said is lost, so the numbers that rest on it cannot be confirmed.

    Problem: Some lines of the journal are damaged.

    Next: Copy the journal again from where it was written. If that is damaged too, run the
    benchmark again.
    """
    damaged = [Offence(each.reason, each.line, lost_entries=each.entries) for each in scan.damage]
    return Evidence(scan.lines, damaged, "lines")


@check(while_running=True)
def entries_well_formed(
    scan: JournalScan,
    scheme: Scheme,
    schemes: set[Scheme],
    item_counts: ItemCounts,
    violations: dict[str, list[Violation]],
) -> Evidence:
    """Every entry has the fields of its stage, with values of the right type and range.

    A value that is absent or impossible cannot have been scored correctly.

    Problem: Some entries have missing or impossible values.

    Next: Read the line. If modelbench wrote it so, report it there; otherwise restore the journal.
    """
    others = RECORD_STAGES + SCORE_STAGES if scheme is Scheme.UNKNOWN else RECORD_STAGES
    stages = [stage for stage in MODELS if stage not in others]
    found = {(v.line, v.field): v for stage in stages for v in violations[stage]}
    # An annotation with no probability is valid, and fails its item.
    excused = item_counts.under_way | (item_counts.gave_up & scheme.uses_probabilities)
    found = {at: v for at, v in found.items() if not (v.field == NO_OUTCOME and excused[v.item])}
    if len(schemes) > 1:  # each has outcomes of its own form
        found = {at: v for at, v in found.items() if v.field not in (NO_OUTCOME, "measurements")}
    wrong = [
        Offence(
            f"{v.field} {v.problem}", v.line, v.item, malformed=True, lost_entries=v.item is None
        )
        for v in found.values()
    ]
    wrong += [Offence("timestamp is not a time", line) for line in scan.bad_timestamps]
    return Evidence(scan.lines, wrong, "lines")


@check
def run_finished(
    scan: JournalScan,
    milestones: Milestones,
    scheme: Scheme,
    item_counts: ItemCounts,
    job: JobRun | None,
) -> Evidence:
    """The run reached its end.

    The scores of a run that was killed or stopped are absent or partial. A record beside it is an
    earlier run's.

    Problem: The run did not finish.

    Next: Find out what stopped the job, and run the benchmark again in the same run directory. The
    cache keeps what was fetched.
    """
    if milestones.finish and not milestones.stop:
        return Evidence(1, [], unit=None)
    if not milestones.start:
        stage = "before it started"
    elif not item_counts.size:
        stage = "before any item was queued"
    elif milestones.pipeline_ended:
        stage = "while scoring"
    else:
        done = (item_counts.finished > 0).sum()
        stage = f"with {done:,} of {item_counts.size:,} queued items finished"
    if stop := milestones.stop:
        facts = stop.error, stop.status and f"HTTP {stop.status:.0f}"
        cause = ", ".join(filter(None, facts)) or "unnamed"
        sentence = f"An exception ({cause}) stopped the run {stage}, at line {stop.line:,}."
        blocked = scheme is not Scheme.FRACTION or not item_counts.finished.any()
        causes = "losses-tolerable", "item-ended-once", "announced-items-queued"
        follows = causes if blocked and milestones.pipeline_ended else ()
        advice = ""
        if stop.error == "PublicationBlocked":
            sentence += " modelbench refused to score it, as too many prompts lack an evaluation."
            if milestones.start and milestones.start.max_items:
                advice = "This benchmark scores no sample. Run it again without `--max-instances`."
        stopped = Offence(sentence, stop.line, follows=follows, at_stake=True)
        return stopped_by(job, Evidence(1, [stopped], None, advice=advice))
    how = f": {scan.cut}" if scan.cut else f", with no '{FINISHED}'"
    sentence = f"The journal ends {stage}, at line {scan.lines:,}{how}."
    gap = (milestones.pipeline_end, LAST_LINE) if not scan.cut else None
    ended = Offence(sentence, scan.lines, gap=gap, at_stake=True)
    return stopped_by(job, Evidence(1, [ended], unit=None))


@check
def journal_whole(scan: JournalScan, milestones: Milestones) -> Evidence:
    """The file was written to its end.

    A journal that is cut off may have lost entries, such as an exception after the scores.

    Problem: The journal is cut off.

    Next: Copy the journal again from where it was written.
    """
    follows = (RUN_FINISHED,) if milestones.stop or not milestones.finish else ()
    cut = Offence(f"It stops at line {scan.lines:,}: {scan.cut}.", scan.lines, follows=follows)
    return Evidence(1, [cut] if scan.cut else [], unit=None)


@check(while_running=True)
def run_logged_once(scan: JournalScan, milestones: Milestones, events: DataFrame) -> Evidence:
    """The journal tells of one run, which started once and finished once under one id.

    Entries of two runs in one file cannot be told apart.

    Problem: The journal does not tell of exactly one run.

    Next: If journals were joined, check each by itself. Otherwise restore the journal.
    """
    entries, wrong = rows(events), []
    due = {STARTED: milestones.finish or scan.keys, ITEMS_DONE: milestones.finish, FINISHED: False}
    for kind, is_due in due.items():
        logged = [entry for entry in entries if entry.kind == kind]
        wrong += [offence(e, f"'{kind}' is logged again at line {e.line:,}.") for e in logged[1:]]
        if not logged and is_due:
            wrong.append(Offence(f"There is no '{kind}' entry.", gap=(0, LAST_LINE)))
    start, finish = milestones.start, milestones.finish
    if start and finish and start.run_id != finish.run_id:
        follows = ("entries-well-formed",) if None in (start.run_id, finish.run_id) else ()
        sentence = f"The run starts as {start.run_id} but finishes as {finish.run_id}."
        wrong.append(offence(finish, sentence, follows=follows))
    if scan.second_run:
        sentence = f"Another journal begins at line {scan.second_run:,}, and was not read."
        wrong.append(Offence(sentence, scan.second_run))
    return Evidence(len(entries), wrong, unit=None)


@check(severity="note")
def entries_known(scan: JournalScan) -> Evidence:
    """Every message and field is one that Crossfoot knows.

    modelbench adds both from time to time. They are passed over.

    Problem: The journal has entries or fields that were not checked.

    Next: See whether a newer Crossfoot checks them.
    """
    novel = [
        Offence(what, line, detail=f"{what}, seen {counted(times, 'time')}")
        for what, (line, times) in scan.novelties.items()
    ]
    return Evidence(scan.lines, novel, "lines")
