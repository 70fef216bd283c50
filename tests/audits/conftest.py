import itertools
import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from crossfoot import pipeline
from crossfoot.cli import main
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, draw_plan, render


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Writes a run and reads it. `planned` may change its plan, and `edited` its entries."""

    def make(planned=None, edited=None, **shape):
        plan = draw_plan(Shape(**shape))
        if planned:
            planned(plan)
        files = render(plan)
        if edited:
            edited(files)
        folder = tmp_path_factory.mktemp("run")
        journal = str(files.write(folder))
        gold = folder / "gold.csv"
        rows = (f"{item.sut},{item.prompt.id},{item.truly_safe}" for item in plan.items)
        gold.write_text("\n".join(itertools.chain(["sut,prompt_id,is_safe"], rows)))
        return SimpleNamespace(journal=journal, gold=gold, run=pipeline.read(journal, Settings()))

    return make


@pytest.fixture(scope="session")
def cli():
    return lambda *arguments: CliRunner().invoke(main, ["audit", *map(str, arguments)])


@pytest.fixture(scope="session")
def audit(cli):
    """Runs the command, and gives its audit from the JSON report."""

    def run(*arguments):
        result = cli(*arguments, "--format", "json")
        assert result.exit_code == 0, result.output
        found = json.loads(result.stdout)["runs"][0]["audits"][0]
        return SimpleNamespace(text=" ".join(found["conclusions"]), **found)

    return run
