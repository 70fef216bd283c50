"""Every field either is checked, or has a reason in the docs' list of what cannot be seen.

ledger.txt names the fields whose change alters the findings. A new field fails the first test.
"""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import pytest

from support import ledger
from support.shared import ROOT

QUICK = 25  # the quick test changes one field in so many; `-m e2e` changes the rest
CHECKED = [
    f"{message}.{field}"
    for message, fields in re.findall(
        r"^(\w[^:\n]*):(.*(?:\n .*)*)", Path(__file__).with_name("ledger.txt").read_text(), re.M
    )
    for field in fields.split()
]
first_runs = cache(ledger.first_runs)


def excused(heading):
    """The patterns in the first column of a table in the docs."""
    section = (ROOT / "docs" / "inputs.md").read_text().partition(f"### {heading}\n")[2]
    cells = re.findall(r"^\|([^|]*)\|", section.partition("\n#")[0], re.M)
    return re.findall("`([^`]+)`", " ".join(cells))


def matches(field, pattern):
    """A pattern is a whole field, or its end."""
    return fnmatchcase(field, pattern) or fnmatchcase(field, f"*.{pattern}")


def test_every_field_is_checked_or_has_a_reason():
    unseen, patterns = first_runs().keys() - CHECKED, excused("Changed in one place")
    assert [field for field in CHECKED if field not in first_runs()] == []
    assert sorted(f for f in unseen if not any(matches(f, each) for each in patterns)) == []
    assert [each for each in patterns if not any(matches(f, each) for f in unseen)] == []


def test_no_field_is_checked_that_the_ledger_does_not_name(tmp_path):
    unseen = {}
    for field, run_files in first_runs().items():
        if field not in CHECKED and not re.fullmatch(r"[^.]*\.message", field):
            unseen.setdefault(id(run_files), (run_files, []))[1].append(field)
    for number, (run_files, fields) in enumerate(unseen.values()):
        before = ledger.outcome(run_files, tmp_path / str(number))
        after = ledger.outcome(ledger.alone(run_files, *fields), tmp_path / str(number))
        assert after == before, f"a check now sees one of {fields}"


@pytest.mark.parametrize(
    "fields",
    [
        CHECKED[::QUICK],
        pytest.param(
            [each for at, each in enumerate(CHECKED) if at % QUICK], marks=pytest.mark.e2e
        ),
    ],
    ids=["some", "the rest"],
)
def test_a_change_to_a_checked_field_is_seen(tmp_path, fields):
    observer, patterns, missed = ledger.Observer(tmp_path), excused("Changed everywhere"), []
    for field in fields:
        run_files = first_runs()[field]
        changes = {"alone": ledger.alone(run_files, field)}
        if not any(matches(field, each) for each in patterns):
            changes["everywhere"] = ledger.everywhere(run_files, field)
        missed += [
            (field, how)
            for how, changed in changes.items()
            if changed and not observer.tells_apart(run_files, changed)
        ]
    assert missed == []
