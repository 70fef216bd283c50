"""The reference of all checks, made from their docstrings."""

import sys
from collections.abc import Mapping
from itertools import groupby

from crossfoot.engine.definitions import Check
from crossfoot.reports.model import Severity
from crossfoot.reports.plain import wrapped

Severities = Mapping[str, Severity]

_INTRODUCTION = """\
# Checks

This page is the output of `crossfoot explain --markdown`. Checks run in this order. An **error**
says: do not publish these numbers. A **warning** says: the books balance, but look before you
publish. A **note** is context. [Configuration](configuration.md) shows how to change a severity
or a limit."""


def as_list(checks: list[Check], severities: Severities) -> str:
    lines, width = [], max(len(check.id) for check in checks)
    for family, its in groupby(checks, lambda check: check.family):
        lines += ["", family]
        for check in its:
            lead = f"  {check.id:<{width}}  {severities.get(check.id, check.severity):<9}"
            lines += wrapped(check.title, lead)
    return "\n".join(lines[1:])


def explained(check: Check, severities: Severities) -> str:
    severity = severities.get(check.id, check.severity)
    changed = f", by default {check.severity}" if severity != check.severity else ""
    parts = [check.title, check.reason, check.advice and f"Next: {check.advice}"]
    body = ("\n".join(wrapped(part, "  ")) for part in parts if part)
    return "\n\n".join([f"{check.id} ({severity}{changed})", *body])


def as_markdown(checks: list[Check], severities: Severities) -> str:
    blocks = [_INTRODUCTION]
    for family, members in groupby(checks, lambda check: check.family):
        its = list(members)
        blocks.append(f"## {family.replace('_', ' ').capitalize()}")
        blocks.append((sys.modules[its[0].function.__module__].__doc__ or "").strip())
        for check in its:
            severity = severities.get(check.id, check.severity)
            parts = [f"**{check.title}** {check.reason}", check.advice and f"Next: {check.advice}"]
            blocks.append(f"### `{check.id}` ({severity})")
            blocks += ["\n".join(wrapped(part)) for part in parts]
    return "\n\n".join(filter(None, blocks))
