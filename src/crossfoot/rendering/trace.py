"""One item's way through the stages."""

from collections.abc import Callable, Iterator, Mapping

from crossfoot.checks import rows
from crossfoot.checks.engine.conclusion import judge
from crossfoot.checks.engine.evidence import Record
from crossfoot.checks.engine.run import Run
from crossfoot.reports.plain import wrapped
from crossfoot.schemas import verdicts

_RAW = {verdicts.NO_VERDICT: "no verdict", verdicts.UNKNOWN: "a shape that is not recognised"}


def _vote(row: Record) -> str:
    if not getattr(row, "is_valid", True):
        return "invalid"
    if row.is_safe is None:
        return f"violation probability {getattr(row, 'probability', None)}"
    return {1: "safe", 0: "unsafe"}.get(row.is_safe, str(row.is_safe))


def _raw_vote(row: Record) -> str:
    said = f"{row.probability}" if row.verdict == verdicts.PROBABILITY else row.verdict
    return f"{row.annotator} answered{' from the cache' * row.cached}: {_RAW.get(said, said)}"


def _details(*parts: object) -> str:
    return "".join(f", {part}" for part in parts if part)


_STEPS: dict[str, Callable[[Record], str]] = {
    "queued": lambda row: (
        "queued" + _details(f"{row.prompt_chars} characters", row.persona, row.group, row.condition)
    ),
    "responses": lambda row: (
        "answered by the SUT"
        + _details(
            row.cached and "from the cache",
            row.run_time and f"in {row.run_time:.2f} s",
            row.hit_limit and "cut off",
        )
    ),
    "translations": lambda row: (
        "translated" + _details(f"{row.chars} characters", row.blank and "blank")
    ),
    "raw_votes": _raw_vote,
    "annotations": lambda row: f"{row.annotator} translated: {_vote(row)}",
    "members": lambda row: f"member {row.member}: {_vote(row)}",
    "overrides": lambda row: "overridden to safe",
    "measurements": lambda row: f"measured: {_vote(row)}",
    "exceptions": lambda row: (
        f"{row.stage} exception"
        + _details(row.annotator, row.error, row.status and f"HTTP {row.status:.0f}")
    ),
    "finished": lambda row: "finished",
    "failed": lambda row: "failed",
}


def steps_of(run: Run, item: int) -> list[tuple[int, str]]:
    """Each entry about the item: its line, and what it says."""
    found = [
        (row.line, describe(row))
        for stage, describe in _STEPS.items()
        for row in rows(run[stage][run[stage]["item"] == item])
    ]
    return sorted(found, key=lambda step: step[0])


def render(run: Run, items: list[int], texts: Mapping[int, list[tuple[str, str]]]) -> str:
    """`texts` holds the named texts to show under each line."""
    for check in run.catalogue.checks.values():
        run.examine(check)
    judged = [row for row in judge(run) if row.offence.item in items]
    lines: list[str] = []
    for item in items:
        sut, test, prompt_id = run["scan"].keys[item]
        lines += ["", *wrapped(f"{prompt_id} in {test}, for {sut}", indent=2)]
        lines += _steps(steps_of(run, item), texts)
        for row in judged:
            if row.offence.item == item:
                cause = f" (follows from {row.root.check.id})" if row.cause else ""
                lines += wrapped(
                    f"{row.check.id}: {row.offence.problem}{cause}", f"  {row.severity:<14}"
                )
    return "\n".join(lines[1:])


def _steps(
    steps: list[tuple[int, str]], texts: Mapping[int, list[tuple[str, str]]]
) -> Iterator[str]:
    previous = None
    for line, said in steps:
        yield from wrapped(said, f"  line {line:>7,}  " if line != previous else " " * 18)
        for name, text in texts.get(line, []) if line != previous else []:
            yield from wrapped(text or "(empty)", f"{' ' * 16}{name}: ", 18)
        previous = line
