import pytest

from support.run_files import finding

# Of two SUTs' 40 items, 4 of the first's 20 are lost, all among the 10 of one test.
CAPS = [
    ("max_rows = 5", True),
    ("max_rows = 4", True),
    ("max_rows = 3", False),
    ("max_share = 0.21", True),
    ("max_share = 0.2", True),
    ("max_share = 0.19", False),
    ("max_share = 0.4\ntest = 'safe-vcr-*'", True),
    ("max_share = 0.39\ntest = 'safe-vcr-*'", False),
    ("max_share = 1\nmax_rows = 3", False),
]


@pytest.mark.parametrize(("cap", "applies"), CAPS)
def test_a_waiver_applies_up_to_its_cap(team, cap, applies):
    (team.folder / "lost.py").write_text('''
from crossfoot.checks import Evidence, check, offences

@check
def none_lost(items):
    """No item is lost."""
    own = items[(items["sut"] == "a") & items["test"].str.contains("vcr")]
    return Evidence(len(items), offences(own[:4], "lost"))
''')
    waiver = f"check = 'none-lost'\nreason = 'Known'\nexpires = 2999-01-01\n{cap}"
    team.configure(f"plugins = ['lost.py']\n[[policy.waivers]]\n{waiver}")
    report = team.check(team.simulate("a", kind="2024-12-ensemble", suts=("a", "b")))
    found = finding(report, "none-lost")
    assert (found.count, found.severity) == (4, "note" if applies else "error")
    assert ("more than its waiver allows" in found.message) != applies
