"""`@check` and `@view`. Each is a function whose parameters name the frames or views it needs."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, overload

from crossfoot.checks.engine.evidence import Evidence
from crossfoot.errors import UsageError
from crossfoot.reports.model import SEVERITIES, Severity

CheckFunction = Callable[..., Evidence]


@dataclass(frozen=True)
class View:
    """Something derived from a run, computed once for all the checks that name it."""

    function: Callable[..., Any]

    @property
    def needs(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


@dataclass(frozen=True)
class Check(View):
    """Its docstring says what must be true, then why, then after "Next:" what to do."""

    severity: Severity = "error"
    family: str = ""

    @property
    def id(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def title(self) -> str:
        return self._paragraphs[0]

    @property
    def reason(self) -> str:
        return " ".join(each for each in self._paragraphs[1:] if not each.startswith("Next:"))

    @property
    def advice(self) -> str:
        steps = (each for each in self._paragraphs if each.startswith("Next:"))
        return next(steps, "").removeprefix("Next:").strip()

    @property
    def _paragraphs(self) -> list[str]:
        return [" ".join(each.split()) for each in (self.function.__doc__ or "").split("\n\n")]


def view(function: Callable[..., Any]) -> View:
    return View(function)


@overload
def check(function: CheckFunction, /) -> Check: ...
@overload
def check(*, severity: Severity) -> Callable[[CheckFunction], Check]: ...
def check(function: CheckFunction | None = None, /, *, severity: Severity = "error") -> Any:
    """`severity` is the default, which the policy can change."""
    if severity not in SEVERITIES:
        raise UsageError(f"A check's severity is one of {', '.join(SEVERITIES)}.")
    return Check(function, severity) if function else lambda later: Check(later, severity)


class Catalogue:
    """The checks in the order in which they run, and the views."""

    def __init__(self, modules: Iterable[tuple[str, ModuleType]]) -> None:
        self.checks: dict[str, Check] = {}
        self.views: dict[str, View] = {}
        for family, module in modules:
            for each in vars(module).values():
                if isinstance(each, View) and each.function.__module__ == module.__name__:
                    self._add(family, each)

    def _add(self, family: str, each: View) -> None:
        name = each.function.__name__
        if name in self.views or name.replace("_", "-") in self.checks:
            raise UsageError(f"Two checks or views are named {name}.")
        if not isinstance(each, Check):
            self.views[name] = each
        elif not each.title:
            raise UsageError(f"The check {each.id} needs a docstring that says what must be true.")
        else:
            self.checks[each.id] = replace(each, family=family)
