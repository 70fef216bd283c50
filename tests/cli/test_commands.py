"""`check`, `explain` and `trace`."""

import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from crossfoot.catalogue import load_catalogue
from crossfoot.settings import Settings
from support.run_files import RunFiles
from support.shared import ROOT

COMMAND = [sys.executable, "-m", "crossfoot"]


def crossfoot(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def explain(*arguments):
    from crossfoot.cli import main

    return CliRunner().invoke(main, ["explain", *arguments])


@pytest.mark.parametrize(
    ("faults", "options", "code"),
    [
        ([], [], 0),
        (["warm-cache"], [], 0),
        (["warm-cache"], ["--fail-on", "warning"], 1),
        (["dropped-item"], [], 1),
    ],
)
def test_exit_codes(tmp_path, faults, options, code):
    done = crossfoot("check", RunFiles.simulated(faults).write(tmp_path), *options, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (code, "")
    assert sorted(os.listdir(tmp_path)) == ["journals", "records"]  # it stores nothing


def test_the_exit_code_comes_quietly_with_standard_output_closed():
    command = ["sh", "-c", '"$@" >&-', "sh", *COMMAND, "check", ROOT / "examples" / "faulty"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_full_output_device_gets_a_plain_message():
    with open("/dev/full", "w") as full:
        command = [*COMMAND, "check", ROOT / "examples" / "healthy"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    message = "crossfoot: Cannot write the output: No space left on device.\n"
    assert (done.returncode, done.stderr) == (3, message)


PLUGIN = """
import atexit
from crossfoot.checks import Evidence, check

notes = open("notes.txt", "w")
atexit.register(notes.write, "ended")


@check
def noted(items):
    "Each run is noted."
    notes.write("run ")
    return Evidence(len(items), [])
"""


@pytest.mark.parametrize("runs", [1, 3])
def test_a_plugin_keeps_its_unflushed_file_and_its_exit_handler(tmp_path, runs):
    (tmp_path / "ours.py").write_text(PLUGIN)
    (tmp_path / "crossfoot.toml").write_text('plugins = ["ours.py"]')
    for number in range(runs):
        RunFiles.simulated().write(tmp_path / "runs" / str(number))
    plain_python = os.environ | {"PYTHONPATH": ""}
    assert crossfoot("check", "runs", cwd=tmp_path, env=plain_python).returncode == 0
    assert (tmp_path / "notes.txt").read_text() == "run " * runs + "ended"


def test_nothing_to_check_and_bad_settings_exit_with_2(tmp_path):
    done = crossfoot("check", tmp_path)
    assert (done.returncode, "no journal" in done.stderr) == (2, True)
    (tmp_path / "crossfoot.toml").write_text("[policy.thresholds]\nlost_shar = 1")
    done = crossfoot("check", RunFiles.simulated().write(tmp_path), cwd=tmp_path)
    assert (done.returncode, "lost_shar is not a setting" in done.stderr) == (2, True)


def test_one_bad_file_does_not_stop_the_others(tmp_path):
    RunFiles.simulated().write(tmp_path / "a")
    (tmp_path / "journal-z.jsonl").write_text("not a journal\n")
    (tmp_path / "c.jsonl").symlink_to("nowhere")
    RunFiles.simulated(["warm-cache"]).write(tmp_path / "d")
    done = crossfoot("check", tmp_path, "--format", "json")
    verdicts = [run["verdict"] for run in json.loads(done.stdout)["runs"]]
    assert (done.returncode, verdicts) == (3, ["pass", "error", "warning", "error"])
    shown = crossfoot("check", tmp_path).stdout
    assert ("crashed  journal-readable" in shown, "responses-fresh" in shown) == (True, True)


def test_check_imports_nothing_heavy_and_help_imports_less(tmp_path):
    def imported(*arguments):
        done = crossfoot(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    heavy = {
        "prefect",
        "scipy.stats",
        "scipy.special",
        "sklearn",
        "matplotlib",
        "fsspec",
        "apprise",
    }
    assert imported("check", RunFiles.simulated().write(tmp_path)) & {*heavy, "pandera"} == {
        "pandera"
    }
    assert imported("--help") & {*heavy, "pandas", "numpy", "pydantic", "click"} == {"click"}


@pytest.mark.parametrize(("runs", "label"), [(1, b"Reading"), (3, b"Checking")])
def test_a_terminal_gets_a_progress_bar(tmp_path, runs, label):
    for number in range(runs):
        RunFiles.simulated().write(tmp_path / str(number))
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        [*COMMAND, "check", tmp_path], stderr=theirs, stdout=subprocess.DEVNULL, env=environment
    )
    assert label in os.read(ours, 2**16)


def test_trace_gives_every_line_of_an_item_and_text_only_on_request(tmp_path):
    run_files = RunFiles.simulated(["flipped-measurement"], kind="2026-08-flat")
    prompt_id = run_files.check(tmp_path).findings[0].examples[0].prompt_id
    lines = [
        n for n, entry in enumerate(run_files.entries, 1) if entry.get("prompt_id") == prompt_id
    ]
    prompt = run_files.entries[lines[0] - 1]["prompt_text"][:25]
    shown = crossfoot("trace", tmp_path, prompt_id).stdout
    assert [
        int(each.split()[1]) for each in shown.splitlines() if each.startswith("  line")
    ] == lines
    assert "measurement-follows-votes" in shown
    assert prompt not in shown
    assert prompt in crossfoot("trace", tmp_path, prompt_id, "--show-text").stdout
    assert crossfoot("trace", tmp_path, "no-such-id").returncode == 2


def test_every_check_says_why_it_matters_and_what_to_do():
    checks = load_catalogue(Settings()).checks.values()
    assert [check.id for check in checks if not (check.reason and check.advice)] == []
    listed = explain().stdout
    assert all(check.id in listed for check in checks)
    assert "Next: Find out what stopped the job" in explain("run-finished").stdout
    assert "Is run-finished meant?" in explain("run-finshed").stderr


def test_the_reference_page_is_current():
    """To renew it: crossfoot explain --markdown > docs/checks.md"""
    assert (ROOT / "docs" / "checks.md").read_text() == explain("--markdown").stdout
