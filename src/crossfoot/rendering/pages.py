"""Fills the HTML templates. Every value from a journal is escaped."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crossfoot.reports import wording
from crossfoot.reports.plain import cell, printable, shorten

LONGEST_TEXT = 4000


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def prepare() -> None:
    """Compiles every template, which `fill` would otherwise do on first use."""
    for name in _environment().list_templates():
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crossfoot.rendering"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cell"] = cell
    environment.globals["wording"] = wording
    return environment


def _shown(value: object) -> object:
    """Control characters are spelt out, since some of them would reorder the text around them."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return printable(shorten(value, LONGEST_TEXT))
