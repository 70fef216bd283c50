"""Gathers the checks: Crossfoot's own, in the order in which they run, and then a team's."""

import pkgutil
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import filter as matching
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from crossfoot.checks import views
from crossfoot.checks.engine.definitions import Catalogue
from crossfoot.errors import UsageError
from crossfoot.schemas.frames import MODELS
from crossfoot.settings import Settings

# A consequence folds under a cause that comes before it here.
FAMILIES = (
    "journal", "declarations", "stages", "text", "votes", "coverage", "scores", "totals", "grades",
    "record", "record_figures", "export", "voters", "losses", "responses", "history",
)  # fmt: skip
CUSTOM = "custom"
# What a run starts with, besides the frame of each stage.
GIVEN = ("scan", "records", "policy", "parameter_files", "record_seen", "history", "violations")


def load_catalogue(settings: Settings) -> Catalogue:
    """Raises UsageError if a plugin is broken, or the policy names a check that does not exist."""
    catalogue = _catalogue(tuple(settings.plugins))
    policy = settings.policy
    for name in [*policy.severity, *filter(None, (waiver.check for waiver in policy.waivers))]:
        if name not in catalogue.checks and (
            name in policy.severity or not matching(catalogue.checks, name)
        ):
            raise UsageError(f"Bad settings: {unknown_check(name, list(catalogue.checks))}")
    return catalogue


def unknown_check(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known, n=1)
    hint = f"Is {close[0]} meant?" if close else "`crossfoot explain` lists them."
    return f"there is no check named {name}. {hint}"


@cache
def _catalogue(plugins: tuple[str, ...]) -> Catalogue:
    shared = [f"{views.__name__}.{each.name}" for each in pkgutil.iter_modules(views.__path__)]
    modules = [("", import_module(name)) for name in shared]
    modules += [(family, import_module(f"crossfoot.checks.{family}")) for family in FAMILIES]
    catalogue = Catalogue([*modules, *((CUSTOM, _plugin(name)) for name in plugins)])
    known = {*GIVEN, *MODELS, *catalogue.views}
    for each in [*catalogue.views.values(), *catalogue.checks.values()]:
        if unknown := [name for name in each.needs if name not in known]:
            raise UsageError(
                f"{each.function.__name__} asks for {unknown[0]}, which is not a frame or a view."
            )
    if idle := [name for name in plugins if not _has_checks(catalogue, name)]:
        raise UsageError(f"The plugin {idle[0]} has no function marked with @check.")
    return catalogue


def _has_checks(catalogue: Catalogue, plugin: str) -> bool:
    return any(
        check.function.__module__ == _module_name(plugin) for check in catalogue.checks.values()
    )


def _module_name(plugin: str) -> str:
    return f"crossfoot_plugin_{Path(plugin).stem}" if plugin.endswith(".py") else plugin


def _plugin(name: str) -> ModuleType:
    try:
        if not name.endswith(".py"):
            return import_module(name)
        spec = spec_from_file_location(_module_name(name), name)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(
            f"Cannot load the plugin {name}: {type(error).__name__}: {error}"
        ) from None
    return module
