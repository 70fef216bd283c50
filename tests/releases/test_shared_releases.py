"""The releases in ../shared, which real harnesses wrote, in every order of checking."""

import json
import shutil
from itertools import permutations

import pytest

from crossfoot.schemas.discovery import find_journals
from support.shared import SHARED

MANIFEST = SHARED / "releases" / "MANIFEST.json"
CASES = json.loads(MANIFEST.read_text())["releases"] if MANIFEST.exists() else []


@pytest.mark.skipif(not CASES, reason="../shared is absent")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_release_stands_as_its_manifest_says_in_any_order(team, case):
    shutil.copytree(MANIFEST.parent / case["name"], team.folder, dirs_exist_ok=True)
    boards = []
    for order in permutations(find_journals("runs")):
        shutil.rmtree(".crossfoot", ignore_errors=True)
        for journal in order:
            team.check(journal)
        boards.append(team.verdicts("--release", "r"))
    assert all(board == boards[0] for board in boards)
    assert all(state == "ready" for _, _, state, *_ in boards[0]) == case["ready"], boards[0]
    reasons = " ".join(reason for _, _, _, reason, _ in boards[0]).lower()
    assert any(word in reasons for word in case.get("reason_names_one_of", ["passed"])), reasons
    assert team("status", "--release", "r", "--export", "out").exit_code == (not case["ready"])
