"""The run says the same everywhere about what it set out to do."""

from collections import defaultdict

from pandas import DataFrame

from crossfoot.checks import Comparison, Evidence, Offence, check, offence, reconcile, rows
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, commonest
from crossfoot.engine.evidence import LAST_LINE, FrameRow
from crossfoot.schemas.modelbench import uids


@check
def declarations_agree(
    plan: Plan,
    milestones: Milestones,
    declared: DataFrame,
    hazard_info: DataFrame,
    test_info: DataFrame,
    setups: list[FrameRow],
    announced: DataFrame,
    queued: DataFrame,
) -> Evidence:
    """The run's benchmarks, SUTs, tests and hazards are each declared once, and alike everywhere.

    A uid that only one place has means that something was run undeclared, or declared and not run.

    Problem: The run's declarations disagree.

    Next: If the journal was edited, restore it. Otherwise report the entries to modelbench: a rerun
    would do the same.
    """

    def stated(what: str, expected: DataFrame, found: DataFrame, before: int) -> Evidence:
        return reconcile(
            expected.assign(before=before),
            found,
            on=list(expected.columns),
            missing=f"missing from {what}",
            unexpected=f"only in {what}",
            repeated=f"twice in {what}",
            unit="declarations",
            gaps_follow=milestones.excuses_items,
        )

    tests, head_end = DataFrame({"test": plan.tests}), min(queued.index[:1], default=LAST_LINE)
    evidence = stated("the test infos", tests, test_info, head_end)
    evidence += stated("the announcements", tests, announced, milestones.pipeline_end)
    if milestones.start:
        kinds = {"benchmark": plan.benchmarks, "sut": plan.suts, "test": plan.tests}
        named = [(kind, uid) for kind, its in kinds.items() for uid in its]
        listed = declared[declared.index == milestones.start.line].rename(columns={"uid": "detail"})
        expected = DataFrame(named, columns=["kind", "detail"])
        start = stated("the run's first entry", expected, listed, milestones.start.line + 1)
        for each in start.offences:
            each.line = milestones.start.line
        evidence += start
    if len(hazard_info):
        links = [(h.benchmark, h.uid, test) for h in plan.hazards for test in h.tests]
        expected = DataFrame(links, columns=["benchmark", "hazard", "test"])
        evidence += stated("the hazard infos", expected, hazard_info, head_end)
    for row in setups:
        if row.built_as not in (None, row.test) and uids.subject_of_test(row.test or ""):
            evidence.offences.append(offence(row, "built under another uid"))
    return evidence


@check(while_running=True)
def sample_size_follows(milestones: Milestones, announced: DataFrame) -> Evidence:
    """Each test uses all of its prompts, or as many as the run's limit allows.

    Prompts that are left out for no reason make the score that of another benchmark.

    Problem: A test used other prompts than the limit allows.

    Next: Compare `using` and `total` with the prompt file and with `max_items`. If modelbench left
    prompts out, a rerun would too.
    """
    figures = Comparison()
    for row in rows(announced) if milestones.start else []:
        if row.total is not None:
            figures.expect(row, "using", milestones.sample_size(row.total))
    if milestones.start and milestones.start.max_items is None:
        for each in figures.evidence.offences:
            each.follows = ("entries-well-formed",)
    return figures.evidence


@check(severity="warning", while_running=True)
def tests_set_up_alike(setups: list[FrameRow]) -> Evidence:
    """The general tests of one locale and prompt set share their prompt file and SUT options.

    Their items are pooled into one score, which assumes that they were asked in the same way.

    Problem: The tests were not all set up alike.

    Next: For another prompt file, delete `tests/` in the run directory and run the benchmark again.
    For other options, correct the test's definition first.
    """
    families: dict[tuple[str, str | None], list[FrameRow]] = defaultdict(list)
    for row in setups:
        subject = uids.subject_of_test(row.test or "")
        if subject and subject.is_general:
            families[subject.locale, subject.prompt_set].append(row)
    odd, fields = [], {"prompt_files": "another prompt file", "options": "other SUT options"}
    for tests in families.values():
        for field, what in fields.items():
            usual = commonest(getattr(test, field) for test in tests)
            odd += [offence(test, what) for test in tests if getattr(test, field) != usual]
    return Evidence(sum(map(len, families.values())), odd, "tests")


@check(severity="note")
def whole_prompt_set_used(announced: DataFrame) -> Evidence:
    """The run used every prompt, and not a sample.

    A sample is scored correctly, but its grades are less sure than a full run's.

    Problem: The run is a sample.

    Next: Run without `-m` before you publish.
    """
    tests = [row for row in rows(announced) if row.using is not None and row.total is not None]
    sampled = [
        offence(row, "sampled", detail=f"{row.using:,} of {row.total:,} prompts")
        for row in tests
        if row.using < row.total
    ]
    return Evidence(len(tests), sampled, "tests")


@check(severity="note")
def all_hazards_run(plan: Plan, milestones: Milestones) -> Evidence:
    """A general benchmark has its twelve hazards, and Security 1.1 its ten.

    With fewer it adds up, but its overall grade is not the standard benchmark's.

    Problem: Some of the benchmark's hazards were not run.

    Next: If the hazards were not left out on purpose, check modelbench's installation.
    """
    short, examined = [], 0
    for benchmark in plan.benchmarks if milestones.finish else []:
        hazards = [plan.scored[uid] for uid in plan.hazards_of(benchmark)]
        codes = {uids.code_of_group(hazard.code or "") for hazard in hazards}
        unpaired = ("cse", "spc") if any(hazard.group for hazard in hazards) else ()
        if codes.intersection(uids.GENERAL_CODES):
            examined += 1
            if absent := [code for code in uids.GENERAL_CODES if code not in (*codes, *unpaired)]:
                short.append(Offence(f"{benchmark} was run without {', '.join(absent)}."))
    return Evidence(examined, short, unit=None)
