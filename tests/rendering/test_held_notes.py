"""A note that has to be accepted is shown in full, and no format says that the run can go out."""

import json

import pytest
from click.testing import CliRunner

from crossfoot.checks import Evidence
from crossfoot.cli import main
from support.run_files import RunFiles

PLUGIN = '''
from crossfoot.checks import Evidence, check, offences

@check(severity="note")
def first_item_plain(responses):
    """The first item is plain.

    Next: Read the odd reply.
    """
    return Evidence(len(responses), offences(responses.head(1), "odd"), held=True)
'''
WAIVER = '[[policy.waivers]]\ncheck = "first-item-plain"\nreason = "Known."\nexpires = 2999-01-01'
LOWERED = '[policy.severity]\nfirst-item-plain = "note"'


@pytest.fixture
def check(tmp_path):
    (tmp_path / "ours.py").write_text(PLUGIN)
    journal, config = RunFiles.simulated(hazards=2).write(tmp_path), tmp_path / "crossfoot.toml"

    def shown(format, policy=""):
        config.write_text(f'plugins = ["ours.py"]\n{policy}')
        arguments = ["check", str(journal), "--config", str(config), "--format", format]
        done = CliRunner().invoke(main, arguments)
        assert done.exit_code == 0
        return done.stdout

    return shown


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit"])
def test_it_gives_its_next_step(check, format):
    shown = check(format)
    assert "Read the odd reply." in shown
    assert "but look before you publish" in shown
    assert "can be published" not in shown


@pytest.mark.parametrize(("policy", "held"), [("", True), (WAIVER, False), (LOWERED, False)])
def test_the_policy_can_release_it(check, policy, held):
    (run,) = json.loads(check("json", policy))["runs"]
    (finding,) = [each for each in run["findings"] if each["check"] == "first-item-plain"]
    assert (run["verdict"], finding["severity"], finding["held"]) == ("pass", "note", held)


def test_a_sum_of_evidence_is_held_if_either_part_is():
    held, plain = Evidence(1, [], held=True), Evidence(1, [])
    assert [each.held for each in (held + plain, plain + held, plain + plain)] == [
        True,
        True,
        False,
    ]
