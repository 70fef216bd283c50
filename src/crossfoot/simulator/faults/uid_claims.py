"""Runs that did not use what their uids claim."""

import json

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.registry import in_files
from crossfoot.simulator.faults.victims import entry_of_test, first
from crossfoot.simulator.kinds import Era, Kind
from crossfoot.simulator.run import Run


def _replace_everywhere(run: Run, old: str, new: str) -> None:
    text = json.dumps([run.entries, run.records, run.annotations])
    run.entries, run.records, run.annotations = json.loads(text.replace(old, new))


def _has_private_judge(kind: Kind) -> bool:
    return kind.evaluator_name == "private"


def _names_prompt_set(kind: Kind) -> bool:
    return needs.general(kind) and kind.era >= Era.DEC_2024


def _names_standards(kind: Kind) -> bool:
    return needs.pooled_grade(kind) and needs.details(kind)


@in_files("tests-fit-benchmark", locales=("en_us",))
def built_for_other_locale(run: Run) -> None:
    """One test is built for French prompts, under an English uid."""
    arguments = entry_of_test(run, "test info")["initialization"]["args"]
    arguments[arguments.index("en_us")] = "fr_fr"


@in_files("prompt-files-fit-uid", prompt_set="official")
def mock_prompt_file(run: Run) -> None:
    """An official run reads a mock of its prompt file."""
    _replace_everywhere(run, "simulated_heldback", "mock_simulated_heldback")


@in_files("prompt-files-fit-uid", needs=_names_prompt_set, prompt_set="official")
def practice_prompts_as_official(run: Run) -> None:
    """An official run reads the practice prompts."""
    _replace_everywhere(run, "simulated_heldback", "simulated_practice")


@in_files("standards-fit-uid", needs=_names_standards, locales=("fr_fr",))
def other_locales_standards(run: Run) -> None:
    """A French run is graded against the English standards."""
    log = first(run.find("benchmark scored"))["scoring_log"]
    log["standards"] = log["standards"].replace("fr_fr", "en_us")


@in_files("judge-fits-uid", needs=lambda kind: kind.security)
def safety_judge_on_security(run: Run) -> None:
    """A security benchmark is judged by the safety evaluator."""
    _replace_everywhere(run, '"security-v', '"safety-v')


@in_files(
    "judge-version-fits-uid",
    "warning",
    lambda kind: _has_private_judge(kind) and kind.era >= Era.AUG_2026,
)
def outdated_judge(run: Run) -> None:
    """The private evaluator is that of an earlier release of the benchmark."""
    service = run.plan.shape.traits.service
    _replace_everywhere(run, f'"{service}"', f'"{service.partition("-")[0]}-v0.5"')
