"""`crossfoot simulate`."""

import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from crossfoot.cli import main
from crossfoot.simulator import FAULTS, KINDS, VENDORS, Shape, simulate


def invoke(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_it_starts_now_so_a_second_run_sits_beside_the_first(tmp_path):
    before = datetime.now(UTC)
    journals = [Path(invoke(tmp_path).stdout.strip()) for _ in range(2)]
    assert sorted(tmp_path.glob("journals/*")) == journals
    assert journals[0].name >= f"journal-run-{before:%Y%m%d-%H%M%S}"


def test_the_options_set_the_shape(tmp_path):
    options = """--kind 2024-12-default --sut a --sut b --vendor gemini --hazards 2 --items 4
        --unsafe-rate 0 --seed 3 --start 2025-01-02T03:04:05 --fault dropped-item"""
    shape = Shape(
        kind="2024-12-default",
        suts=("a", "b"),
        vendor="gemini",
        hazards=2,
        items_per_test=4,
        unsafe_rate=0,
        seed=3,
        start=datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC),
    )
    written = Path(invoke(tmp_path / "command", *options.split()).stdout.strip())
    assert written.read_bytes() == simulate(tmp_path, shape, ["dropped-item"]).read_bytes()


def test_the_list_names_every_fault_kind_and_vendor():
    assert {*FAULTS, *KINDS, *VENDORS} <= set(invoke("--list").stdout.split())


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--fault", "gremlins"], "No fault is named 'gremlins'"),
        (["--items", "0"], "must be above 0"),
        (["--kind", "2030"], "kind must be one of"),
    ],
)
def test_wrong_usage_writes_nothing(tmp_path, options, complaint):
    result = invoke(tmp_path, *options)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert complaint in result.stderr


def test_a_folder_is_needed_and_must_be_writable(tmp_path):
    (tmp_path / "journals").touch()
    assert (invoke().exit_code, invoke(tmp_path).exit_code) == (2, 2)


@pytest.mark.parametrize("fault", ["roster-not-met", "parameters-refitted"])
def test_a_fault_that_needs_a_setting_comes_with_the_command_that_shows_it(tmp_path, fault):
    hint = invoke(tmp_path / "a run", "--fault", fault).stderr
    with_settings = shlex.split(hint.partition(": crossfoot ")[2])
    assert CliRunner().invoke(main, with_settings[:2]).exit_code == 0
    assert CliRunner().invoke(main, with_settings).exit_code == 1
