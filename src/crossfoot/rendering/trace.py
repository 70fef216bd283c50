"""One item's way through the stages."""

from collections.abc import Iterator

from crossfoot.engine.checklist import Step
from crossfoot.engine.conclusion import judge
from crossfoot.engine.run import Run
from crossfoot.reports.plain import wrapped


def render(run: Run, items: list[int], show_text: bool) -> str:
    for check in run.catalogue.checks.values():
        run.examine(check)
    judged = [row for row in judge(run) if row.offence.item in items]
    lines: list[str] = []
    for item in items:
        sut, test, prompt_id = run.scan.keys[item]
        lines += ["", *wrapped(f"{prompt_id} in {test}, for {sut}", indent=2)]
        lines += _steps(run.checklist.trace(run, item, show_text))
        for row in judged:
            if row.offence.item == item:
                cause = f" (follows from {row.root.check.id})" if row.cause else ""
                lines += wrapped(
                    f"{row.check.id}: {row.offence.problem}{cause}", f"  {row.severity:<14}"
                )
    return "\n".join(lines[1:])


def _steps(steps: list[Step]) -> Iterator[str]:
    previous = None
    for line, said, texts in steps:
        yield from wrapped(said, f"  line {line:>7,}  " if line != previous else " " * 18)
        for name, text in texts:
            yield from wrapped(text or "(empty)", f"{' ' * 16}{name}: ", 18)
        previous = line
