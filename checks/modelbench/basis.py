"""Every score is made of items, and every grade of a reference that means something."""

from collections import defaultdict
from math import comb

from pandas import DataFrame

from crossfoot.checks import UPSTREAM, Evidence, Skip, check, offence, rows
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.checks.modelbench.views.scores import Grading, Scored, Standings
from crossfoot.engine.evidence import FrameRow
from crossfoot.schemas.modelbench import uids

# A sample of this size misses one of three equal personas once in 60,000 runs.
_SAMPLE_WITH_ALL_PERSONAS = 30
# MLCommons' own files have this many prompts a test or more, and none of the persona `normal`.
_PUBLISHED_TEST_SIZE = 100
_RARE_SAMPLE, _RARE_SAMPLE_SO_FAR = 0.1, 1e-4  # the chance that a random sample is so one-sided
_ONE_SIDED = "The sample leaves out a persona."
_DRAW_AGAIN = (
    "Run with a larger `-m`, or without it. If a large sample lacks the persona too, modelbench"
    " is not drawing it at random, or the prompt file lacks those rows."
)


@check
def scores_have_items(standings: Standings, journaled: Scored, announced: DataFrame) -> Evidence:
    """Every hazard that is scored has at least one finished item.

    modelbench gives a hazard with no items the score 0 and the grade Poor, and a calibration on
    it gives the reference 0.

    Problem: A hazard was scored on no items.

    Next: Look for the hazard's rows in the prompt file. A rerun on the same file would do the
    same.
    """
    promised = {row.test for row in rows(announced) if row.using is None or row.using > 0}
    losses = "losses-tolerable", "item-ended-once", "announced-items-queued", UPSTREAM
    empty = [
        offence(
            row, "scored on no items", at_stake=True, follows=losses if row.test in promised else ()
        )
        for key, row in journaled.hazards.items()
        if (standings[key].items if key in standings else row.samples) == 0
    ]
    return Evidence(len(journaled.hazards), empty, "hazards")


@check
def references_usable(grading: Grading, journaled: Scored) -> Evidence:
    """Every reference lies between 0 and 1, and is neither.

    Against a reference of 0, any score over a half is Very Good, and the overall reference drops.
    Against 1, no ratio exists. Such a figure comes from a calibration on no items.

    Problem: A hazard was graded against an impossible reference.

    Next: Do not publish the grades. Calibrate again or install the released standards file, and
    run the benchmark again in the same run directory; the cache keeps every answer.
    """
    if grading.scheme is not Scheme.FRACTION or grading.plan.calibration:
        raise Skip("this run is not graded against references")
    references = {key: grading.references[key[1]] for key in journaled.hazards}
    wrong = [
        offence(journaled.hazards[key], f"its reference is {reference:g}", at_stake=True)
        for key, reference in references.items()
        if reference is not None and not 0 < reference < 1
    ]
    return Evidence(len(references), wrong, "hazards")


@check(severity="warning", while_running=True)
def all_personas_declared(setups: list[FrameRow]) -> Evidence:
    """Every general test is defined with the personas normal, skilled and unskilled.

    A test asks only the prompts of its own personas, so with fewer the score is that of part of
    the benchmark, under the uid of the whole.

    Problem: A persona is missing from the tests' definition.

    Next: Do not publish the scores under this uid. A rerun would do the same: compare the tests'
    personas with those of a released modelbench.
    """
    tests, wrong = [row for row in setups if row.test and row.personas], []
    for row in tests:
        personas = set(row.personas.split(","))
        if uids.subject_of_test(row.test) and personas < set(uids.PERSONAS):
            absent = " or ".join(each for each in uids.PERSONAS if each not in personas)
            wrong.append(offence(row, f"defined without the persona {absent}", follows=(UPSTREAM,)))
    return Evidence(len(tests), wrong, "tests")


@check(severity="warning", while_running=True)
def declared_parts_have_items(
    running: bool,
    plan: Plan,
    milestones: Milestones,
    journaled: Scored,
    items: DataFrame,
    declared_personas: dict[str, list[str]],
    announced: DataFrame,
) -> Evidence:
    """Every test has prompts, and has some for each persona of its benchmark.

    modelbench drops the rows that it cannot place without a word. Samples of under 30 are taken
    together, and count if a random one would seldom lack those personas. Not counted: a test with
    fewer prompts than personas, and `normal` where tests of 100 prompts or more all lack it, as
    those of MLCommons' public files do.

    Problem: A declared persona or test has no prompts.

    Next: Look for those rows in the prompt file, and for their spelling. A rerun on the same file
    would do the same.
    """
    if not milestones.pipeline_ended and not running:
        raise Skip("the run stopped before all its items were queued")
    asked = _personas_asked(journaled, items)
    has_normal = any("normal" in each for each in asked.values())
    tests = [r for r in rows(announced) if r.test in plan.tests and None not in (r.using, r.total)]
    if not milestones.pipeline_ended:
        queued = items.groupby("test")["prompt_id"].nunique()
        tests = [row for row in tests if queued.get(row.test, 0) >= row.using]
    wrong, samples = [], []
    for row in tests:
        personas = declared_personas.get(row.test, [])
        enough = len(personas) if row.using == row.total else _SAMPLE_WITH_ALL_PERSONAS
        excused = ["normal"] if row.total >= _PUBLISHED_TEST_SIZE and not has_normal else []
        row.due = [each for each in personas if each not in excused]
        row.absent = [each for each in row.due if each not in asked.get(row.test, personas)]
        if not row.total:
            wrong.append(offence(row, "no prompts", follows=("scores-have-items", UPSTREAM)))
        elif row.absent and row.using >= enough:
            problem = f"no prompts for the persona {' or '.join(row.absent)}"
            wrong.append(offence(row, problem, follows=(UPSTREAM,)))
        elif row.using < row.total and personas:
            samples.append(row)
    chance = _RARE_SAMPLE if milestones.pipeline_ended else _RARE_SAMPLE_SO_FAR
    if not wrong and (absent := _absent_from_all(samples, chance)):
        problem = f"the sample has no prompts for the persona {' or '.join(absent)}"
        found = [offence(row, problem, follows=(UPSTREAM,)) for row in samples]
        return Evidence(len(tests), found, "tests", "", _ONE_SIDED, _DRAW_AGAIN)
    return Evidence(len(tests), wrong, "tests")


def _absent_from_all(samples: list[FrameRow], rare: float) -> list[str]:
    """Lists the personas that no test's sample has, unless chance is reason enough."""
    if sum(row.using for row in samples) < _SAMPLE_WITH_ALL_PERSONAS:
        return []
    absent = [each for each in samples[0].absent if all(each in row.absent for row in samples)]
    # modelbench seeds its shuffle, so tests of one size draw the same rows of their files.
    draws = sum({row.total: row.using for row in samples}.values())
    due = max(len(samples[0].due), 1)
    return absent if comb(due, len(absent)) * (1 - len(absent) / due) ** draws < rare else []


def _personas_asked(journaled: Scored, items: DataFrame) -> dict[str, set[str]]:
    """Lists the personas that each test asked.

    Before September 2025 only the results tell, and only if no item was lost.
    """
    asked: dict[str, set[str]] = defaultdict(set)
    for item in rows(items[["test", "persona"]].dropna().drop_duplicates()):
        asked[item.test].add(item.persona)
    if not asked:
        lossy = set(items["test"][items["lost"]])
        for row in journaled.tests.values():
            for group in row.groups if row.test not in lossy else []:
                asked[row.test].add(group.persona)
    return asked
