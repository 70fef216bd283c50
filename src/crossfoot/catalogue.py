"""Lists the harnesses, and gathers the checks of each: Crossfoot's own, and then a team's."""

import sys
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from crossfoot.audits.automatic import analyse
from crossfoot.checks import dates
from crossfoot.checks.inspect.harness import Inspect
from crossfoot.checks.lm_eval.harness import LmEval
from crossfoot.checks.modelbench.harness import Modelbench
from crossfoot.engine.definitions import Catalogue, Check, defined_in
from crossfoot.engine.harness import Harness
from crossfoot.engine.run import GIVEN
from crossfoot.errors import UsageError
from crossfoot.settings import Settings

CUSTOM = "custom"
DEFAULT = Modelbench(analyse)  # a plugin checks its runs, unless it names another harness
HARNESSES: dict[str, Harness] = {each.name: each for each in (DEFAULT, LmEval(), Inspect())}


def load_catalogue(settings: Settings, harness: Harness = DEFAULT) -> Catalogue:
    """Gathers a harness's checks. A broken plugin, or an unknown check, is a UsageError."""
    policy = settings.policy
    for name in [*policy.severity, *filter(None, (waiver.check for waiver in policy.waivers))]:
        is_glob = name not in policy.severity
        ids = (check.id for _, check in every_check(settings))
        if not any(fnmatchcase(each, name) if is_glob else each == name for each in ids):
            raise UsageError(f"Bad settings: {unknown_check(name, settings)}")
    return _catalogue(harness, tuple(settings.plugins))


def every_check(settings: Settings) -> Iterator[tuple[Harness, Check]]:
    for harness in HARNESSES.values():
        for check in _catalogue(harness, tuple(settings.plugins)).checks.values():
            yield harness, check


def unknown_check(name: str, settings: Settings) -> str:
    close = get_close_matches(name, [check.id for _, check in every_check(settings)], n=1)
    hint = f"Is {close[0]} meant?" if close else "`crossfoot explain` lists them."
    return f"there is no check named {name}. {hint}"


@cache
def _catalogue(harness: Harness, plugins: tuple[str, ...]) -> Catalogue:
    families = *harness.families, dates
    modules = [("", module) for module in harness.views]
    modules += [(module.__name__.rpartition(".")[2], module) for module in families]
    modules += [(CUSTOM, module) for module, its in map(_plugin, plugins) if its is harness]
    catalogue = Catalogue(modules)
    known = {*GIVEN, *harness.extra_values, *harness.stages, *catalogue.views}
    for each in [*catalogue.views.values(), *catalogue.checks.values()]:
        if unknown := [name for name in each.needs if name not in known]:
            raise UsageError(f"{each.name} asks for {unknown[0]}, which is not a frame or a view.")
    return catalogue


@cache
def _plugin(name: str) -> tuple[ModuleType, Harness]:
    try:
        module = _from_file(name) if name.endswith(".py") else import_module(name)
    except Exception as error:
        raise UsageError(
            f"Cannot load the plugin {name}: {type(error).__name__}: {error}"
        ) from None
    if not any(isinstance(each, Check) for each in defined_in(module)):
        raise UsageError(f"The plugin {name} has no function marked with @check.")
    if not (harness := HARNESSES.get(getattr(module, "HARNESS", DEFAULT.name))):
        raise UsageError(f"HARNESS in the plugin {name} must be one of {', '.join(HARNESSES)}.")
    return module, harness


def _from_file(path: str) -> ModuleType:
    spec = spec_from_file_location(f"crossfoot_plugin_{Path(path).stem}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
