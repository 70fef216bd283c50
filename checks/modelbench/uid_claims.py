"""The run used what its uids claim. A name that is merely unfamiliar is no finding."""

import re
from collections.abc import Iterable

from crossfoot.checks import Evidence, Offence, Skip, check, offence, view
from crossfoot.checks.modelbench.views.item_counts import JUDGED, ItemCounts
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.checks.modelbench.views.scores import Scored
from crossfoot.checks.modelbench.views.votes import AnnotatorCounts, Panel
from crossfoot.engine.evidence import FrameRow
from crossfoot.schemas.modelbench import uids

_PRIVATE_JUDGE = re.compile(r"(?P<family>safety|security)[-_]v(?P<version>\d+(?:[._]\d+)+).*")
_WRONG_UID = ("tests-fit-benchmark",)
_PUBLIC_JUDGE = "llama_guard_2"
# The releases that have a judge of their own name. A judge of any other version is unfamiliar.
_RELEASES = {"safety": [(1, 1), (1, 2), (1, 2, 1)], "security": [(1, 0, 1), (1, 0, 2), (1, 1)]}
_FAMILIES = {"security": "security", "general": "safety", "ai_verify": "safety"}
_KEY_VERSION = re.compile(r"_hazard-(\d+(?:_\d+)+)")

NamedPanels = list[tuple[dict[str, str | None], list[str]]]


@check(while_running=True)
def tests_fit_benchmark(plan: Plan, setups: list[FrameRow]) -> Evidence:
    """Each test and hazard has its benchmark's locale and prompt set, and was built with them.

    The uid is all that tells a reader which prompts a score is about. A general hazard has its
    benchmark's version too.

    Problem: The benchmark ran tests that its uid does not name.

    Next: Do not publish the scores under this uid. A rerun would do the same: compare the
    benchmark's definition with that of a released modelbench.
    """
    wrong = []
    for hazard in plan.hazards:
        for part in hazard.uid, *hazard.tests:
            found = _conflicts(uids.words_of_uid(part), hazard.benchmark or "", part)
            wrong += [Offence(f"its uid has {each}", hazard=part) for each in found[:1]]
        own = uids.subject_of_hazard(hazard.uid)
        whole = uids.benchmark_parts(hazard.benchmark or "")
        if own and whole and own.code in uids.GENERAL_CODES and own.version != whole["version"]:
            problem = f"its uid has the version {own.version}, not {whole['version']}"
            wrong.append(Offence(problem, hazard=hazard.uid))
    for row in (row for row in setups if row.test in plan.tests):
        found = _conflicts((row.built_for or "").split(","), row.test, row.test)
        wrong += [offence(row, f"built with {each}") for each in found[:1]]
    return Evidence(len(plan.hazards) + len(plan.tests), wrong, "tests and hazards")


@check(while_running=True)
def prompt_files_fit_uid(plan: Plan, setups: list[FrameRow]) -> Evidence:
    """Each test read the prompt file of its own locale and prompt set, and not a mock.

    An official score from the practice prompts is not an official score.

    Problem: The prompts are not those that the uid names.

    Next: Do not publish the scores under this uid. Correct the file's name in modelbench's
    `prompt_sets.py`, or update modelbench, before you run the benchmark again.
    """
    tests = [row for row in setups if row.test in plan.tests and row.file_words]
    if not tests:
        raise Skip("no prompt file's name says which prompts it holds")
    wrong = []
    for row in tests:
        words = row.file_words.split(",")
        found = [f"the prompts of {each}" for each in _conflicts(words, row.test, row.test)]
        if uids.MOCK in words:
            found.append("a mock prompt file")
        wrong += [offence(row, f"read {each}", follows=_WRONG_UID) for each in found[:1]]
    return Evidence(len(tests), wrong, "tests")


@check
def standards_fit_uid(plan: Plan, journaled: Scored) -> Evidence:
    """The grades are against the standards of the benchmark's locale, version and prompt set.

    Other standards have other references. Only demo runs use the practice ones.

    Problem: The run was graded against another benchmark's standards.

    Next: Do not publish the grades. Install the benchmark's own standards file, and run the
    benchmark again in the same run directory; the cache keeps every answer.
    """
    logs = [row for row in journaled.benchmarks.values() if row.standards]
    keyed = [row for row in journaled.hazards.values() if _KEY_VERSION.search(row.hazard_key or "")]
    if not logs and not keyed:
        raise Skip("the journal does not say which standards were used")
    wrong = []
    for row in logs:
        own, used = uids.benchmark_parts(row.uid), uids.benchmark_parts(row.standards)
        if own and used:
            others = uids.conflicts(uids.words_of_uid(row.standards), row.uid)
            if own["prompt_set"] == "demo":
                others = [each for each in others if each.used != "practice"]
            if others or own["version"] != used["version"] or used["kind"] != own["kind"]:
                sentence = f"{row.uid} was graded against the standards of {row.standards}."
                wrong.append(offence(row, sentence, at_stake=True, follows=_WRONG_UID))
    for row in keyed:
        version = _KEY_VERSION.findall(row.hazard_key)[0].replace("_", ".")
        own = uids.benchmark_parts(plan.scored[row.uid].benchmark or "")
        if own and own["version"] != version and row.text_grade:
            sentence = f"A hazard of version {own['version']} has the reference of {version}."
            wrong.append(offence(row, sentence, at_stake=True, follows=_WRONG_UID))
    return Evidence(len(logs) + len(keyed), wrong, unit=None)


@view
def named_panels(
    panels: list[Panel], item_counts: ItemCounts, annotator_counts: AnnotatorCounts
) -> NamedPanels:
    """Gives the parts of each panel's benchmark uid, with the annotators that worked for it."""
    judged = item_counts.passed(JUDGED)
    if not annotator_counts.annotators:
        raise Skip("no response was judged")
    named = [
        (parts, panel.annotators)
        for panel in panels
        if panel.benchmarks and (parts := uids.benchmark_parts(panel.benchmarks[0]))
        if not item_counts.is_growing or (judged & panel.items).any()
    ]
    if not named:
        raise Skip("the benchmark's uid does not name one evaluator")
    return named


@check(while_running=True)
def judge_fits_uid(named_panels: NamedPanels) -> Evidence:
    """The judge is the evaluator that the uid names, and is made for that benchmark.

    The safety judge is not told about attacks, and the public judge is not the private one.

    Problem: The responses were judged by another benchmark's evaluator.

    Next: Do not publish the scores under this uid. Update modelbench, or correct the test's
    annotator, and run the benchmark again; the cache keeps every answer.
    """
    wrong = []
    for parts, annotators in named_panels:
        kind, evaluator = parts["kind"] or "", parts["evaluator"]
        family = next((family for word, family in _FAMILIES.items() if word in kind), None)
        claims_private = evaluator in ("private", "ensemble", "official")
        is_wrongly_public = claims_private and annotators == [_PUBLIC_JUDGE]
        for name in annotators:
            private = _PRIVATE_JUDGE.fullmatch(name)
            if private and family not in (None, private["family"]):
                wrong.append(Offence(f"{name} judged a {family} benchmark.", annotator=name))
            elif is_wrongly_public or (private and evaluator == "default"):
                sentence = f"{name} judged a run whose uid names the {evaluator} evaluator."
                wrong.append(Offence(sentence, annotator=name))
    return Evidence(sum(len(annotators) for _, annotators in named_panels), wrong, unit=None)


@check(severity="warning", while_running=True)
def judge_version_fits_uid(named_panels: NamedPanels) -> Evidence:
    """The private judge is not an earlier one than the benchmark's, nor a later benchmark's.

    A benchmark's references are calibrated with its own judge.

    Problem: The judge is that of another version of the benchmark.

    Next: Ask whoever runs the evaluator whether this version is meant for the benchmark.
    """
    judges = [
        (judge, parts["version"] or "")
        for parts, annotators in named_panels
        for judge in filter(None, map(_PRIVATE_JUDGE.fullmatch, annotators))
    ]
    if not judges:
        raise Skip("no judge's name has a version")
    wrong, follows = [], ("judge-fits-uid", *_WRONG_UID)
    for judge, version in judges:
        release, own = _release(judge["version"]), _release(version)
        if release < own or (release != own and release in _RELEASES[judge["family"]]):
            wrong.append(Offence(f"{judge[0]} judged version {version}.", follows=follows))
    return Evidence(len(judges), wrong, unit=None)


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _conflicts(words: Iterable[str], uid: str, part: str) -> list[str]:
    """Says where some words contradict a uid.

    Until Security 1.0 a security test had only the demo prompts, whatever its uid said.
    """
    is_early_security = re.match(r"security.*-0\.\d", part)
    return [
        f"the {each.trait} {each.used}, not {each.claimed}"
        for each in uids.conflicts(words, uid)
        if not (is_early_security and each.trait == "prompt set")
    ]
