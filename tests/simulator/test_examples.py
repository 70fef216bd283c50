"""The runs in examples/ are what their README says."""

import json
import re
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner

import crossfoot
from crossfoot.cli import main
from crossfoot.simulator import FAULTS

EXAMPLES = Path(__file__).parents[2] / "examples"


def arguments_in_readme(name):
    readme = (EXAMPLES / "README.md").read_text()
    return re.search(rf"^crossfoot simulate examples/{name} (.*)$", readme, re.MULTILINE)[1]


def contents(directory):
    """The last digits of a float depend on the platform's maths library, so they are dropped."""

    def parsed(path):
        documents = [path.read_bytes()]
        if path.suffix == ".zst":
            decoder = zstandard.ZstdDecompressor().decompressobj()
            documents = decoder.decompress(documents[0]).splitlines()
        return [json.loads(each, parse_float=lambda x: round(float(x), 10)) for each in documents]

    return {path.relative_to(directory): parsed(path) for path in directory.glob("*/*.json*")}


@pytest.mark.parametrize("name", ["healthy", "faulty"])
def test_an_example_is_what_its_command_writes(tmp_path, name):
    CliRunner().invoke(main, ["simulate", str(tmp_path), *arguments_in_readme(name).split()])
    assert len(contents(tmp_path)) == 3
    assert contents(EXAMPLES / name) == contents(tmp_path)


@pytest.mark.parametrize(("name", "verdict"), [("healthy", "pass"), ("faulty", "error")])
def test_an_example_has_one_finding_for_each_fault(name, verdict):
    (report,) = crossfoot.check(EXAMPLES / name).runs
    faults = [FAULTS[each] for each in re.findall(r"--fault (\S+)", arguments_in_readme(name))]
    assert report.verdict == verdict
    assert sorted((f.check, f.severity) for f in report.findings if f.severity != "note") == sorted(
        (fault.check, fault.severity) for fault in faults
    )
