import subprocess
import sys

import pytest

from crossfoot.audits.wording import listed
from crossfoot.rendering.audit import render
from crossfoot.reports.model import Audit
from support.shared import ROOT


@pytest.fixture(scope="module")
def made(simulated):
    shape = {"kind": "2024-12-ensemble", "suts": ("first\x1b[31m", "second"), "hazards": 3}
    return simulated(invalid_rate=0.05, loss_chance=lambda _: 0.1, **shape)


@pytest.mark.parametrize("name", ["losses", "judges", "certify", "rules"])
def test_text_fits_the_terminal_and_holds_no_journal_text(made, cli, name):
    result = cli(name, made.journal, *["--gold", made.gold] * (name != "rules"))
    assert result.exit_code == 0
    assert 0 < max(map(len, result.stdout.splitlines())) <= 100
    assert "Let us talk" not in result.stdout


def test_json_holds_the_audit_once_within_the_report(made, cli):
    report = cli("losses", made.journal, "--format", "json").stdout
    assert report.count('"name": "losses"') == 1
    assert '"verdict": "error"' in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sut", "third"], "The run has no SUT third"),
        (["--judge", "nobody"], "The run has no judge nobody. It has: "),
        (["--transport", "."], "--transport-gold together"),
        (["--alpha", "5"], "not in the range"),
        (["--delta", "nan"], "is not a number"),
    ],
)
def test_wrong_usage_is_named(made, cli, options, message):
    result = cli("certify", made.journal, "--gold", made.gold, *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_empty_journal_cannot_be_audited(tmp_path, cli):
    (tmp_path / "journal.jsonl").touch()
    result = cli("rules", tmp_path)
    assert result.exit_code == 1
    assert "The journal is empty" in result.stderr


@pytest.mark.parametrize("harness", ["lm-eval", "inspect"])
@pytest.mark.parametrize("name", ["losses", "judges", "certify", "rules"])
def test_no_audit_applies_to_another_harness(made, cli, name, harness):
    result = cli(name, ROOT / "examples" / harness, *["--gold", made.gold] * (name == "certify"))
    assert result.exit_code == 2
    assert f"does not apply to {harness} runs" in result.stderr


def test_the_second_opinion_asks_for_its_extra(made, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)
    monkeypatch.delattr("crossfoot.stats.mechdetect", raising=False)
    for module in "crossfoot.stats.mechdetect", "crossfoot.audits.mechdetect":
        monkeypatch.delitem(sys.modules, module, raising=False)
    assert cli("losses", made.journal).exit_code == 0
    result = cli("losses", made.journal, "--second-opinion")
    assert result.exit_code == 2
    assert ".[mechdetect]" in result.stderr


@pytest.mark.parametrize("over", [-1, 0, 1])
def test_long_tables_and_lists_say_how_much_is_left_out(over):
    rows = [{"number": number} for number in range(20 + over)]
    assert ("more are in --format json" in render(Audit("", [], {"rows": rows}))) == (over > 0)
    assert listed(list("abcde")[: 4 + over]).endswith("more") == (over > 0)


def test_heavy_libraries_load_only_when_an_audit_needs_them():
    script = """
import sys, crossfoot.cli.audit
assert not {"numpy", "pandas"} & set(sys.modules)
import crossfoot.audits.automatic
assert not {"scipy.stats", "scipy.special", "sklearn"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
