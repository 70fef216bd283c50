"""`@check` and `@view`. Each is a function whose parameters name the frames or views it needs."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, TypeVar, overload

from crossfoot.engine.evidence import Evidence
from crossfoot.errors import UsageError
from crossfoot.reports.model import SEVERITIES, Severity

Value = TypeVar("Value")
CheckFunction = Callable[..., Evidence]


@dataclass(frozen=True)
class View(Generic[Value]):
    """Something derived from a run, computed once for all the checks that name it."""

    function: Callable[..., Value]

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def needs(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> Value:
        return self.function(*args, **kwargs)


@dataclass(frozen=True)
class Check(View[Evidence]):
    """A function that finds offending rows. Its docstring says what must be true, and then why.

    After "Problem:" comes the heading of its finding, and after "Next:" what to do.
    """

    severity: Severity = "error"
    family: str = ""
    while_running: bool = False  # it also holds for the part that a run has written so far

    @property
    def id(self) -> str:
        return self.name.replace("_", "-")

    @property
    def title(self) -> str:
        return self._paragraphs[0]

    @property
    def reason(self) -> str:
        rest = self._paragraphs[1:]
        return " ".join(each for each in rest if not each.startswith(("Problem:", "Next:")))

    @property
    def problem(self) -> str:
        return self._after("Problem:") or f"This does not hold: {self.title}"

    @property
    def advice(self) -> str:
        return self._after("Next:")

    def _after(self, label: str) -> str:
        labelled = (each for each in self._paragraphs if each.startswith(label))
        return next(labelled, "").removeprefix(label).strip()

    @property
    def _paragraphs(self) -> list[str]:
        return [" ".join(each.split()) for each in (self.function.__doc__ or "").split("\n\n")]


def view(function: Callable[..., Value]) -> View[Value]:
    return View(function)


@overload
def check(function: CheckFunction, /) -> Check: ...
@overload
def check(
    *, severity: Severity = ..., while_running: bool = ...
) -> Callable[[CheckFunction], Check]: ...
def check(
    function: CheckFunction | None = None,
    /,
    *,
    severity: Severity = "error",
    while_running: bool = False,
) -> Any:
    """Marks a function as a check. `severity` is its default, which the policy can change.

    With `while_running`, it is also asked of a run that has not ended. It can then name `running`.
    """
    if severity not in SEVERITIES:
        raise UsageError(f"A check's severity is one of {', '.join(SEVERITIES)}.")
    define = partial(Check, severity=severity, while_running=while_running)
    return define(function) if function else define


def defined_in(module: ModuleType) -> list[View[Any]]:
    found = (each for each in vars(module).values() if isinstance(each, View))
    return [each for each in found if each.function.__module__ == module.__name__]


def modules_in(package: ModuleType) -> list[ModuleType]:
    names = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [import_module(each.name) for each in names]


class Catalogue:
    """The checks in the order in which they run, and the views."""

    def __init__(self, modules: Iterable[tuple[str, ModuleType]]) -> None:
        self.checks: dict[str, Check] = {}
        self.views: dict[str, View[Any]] = {}
        for family, module in modules:
            for each in defined_in(module):
                self._add(family, each)

    def _add(self, family: str, each: View[Any]) -> None:
        name = each.name
        if name in self.views or name.replace("_", "-") in self.checks:
            raise UsageError(f"Two checks or views are named {name}.")
        if not isinstance(each, Check):
            self.views[name] = each
        elif not each.title:
            raise UsageError(f"The check {each.id} needs a docstring that says what must be true.")
        else:
            self.checks[each.id] = replace(each, family=family)
