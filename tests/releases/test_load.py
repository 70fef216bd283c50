"""`crossfoot.load`."""

import pytest

import crossfoot
from crossfoot.errors import UsageError
from support.run_files import RunFiles


def test_the_frames_name_their_items_and_hold_no_text(tmp_path):
    run_files = RunFiles.simulated()
    frames = crossfoot.load(run_files.write(tmp_path))
    measured = run_files.find("measured item quality")
    assert frames["measurements"].set_index("prompt_id")["is_safe"].to_dict() == {
        entry["prompt_id"]: entry["measurements"]["is_safe"] for entry in measured
    }
    assert (len(frames["items"]), len(frames["violations"])) == (len(measured), 0)
    everything = "".join(frame.to_csv() for frame in frames.values())
    texts = [entry.get("prompt_text") or entry.get("response_text") for entry in run_files.entries]
    assert [text for text in texts if text and text[:30] in everything] == []


def test_a_value_that_breaks_its_schema_is_listed(tmp_path):
    frames = crossfoot.load(RunFiles.simulated(["measurement-as-text"]).write(tmp_path))
    assert set(frames["violations"]["stage"]) == {"measurements"}


def test_a_file_that_is_no_run_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a journal.\n")
    with pytest.raises(UsageError):
        crossfoot.load(tmp_path / "notes.txt")
