import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.storage.files import Files, StoreError
from crossfoot.storage.names import Revision, location_key, safe_name


@pytest.fixture(params=["", "file://", "memory://"])
def files(request, tmp_path):
    return Files(f"{request.param}{tmp_path}/store")


def test_files_are_written_listed_read_and_removed(files):
    assert (files.names("a"), files.read("a/one"), files.age("a/one")) == ([], None, None)
    files.write("a/two", b"old")
    files.write("a/two", b"2")
    files.write("a/one", b"1")
    assert files.names("a") == ["one", "two"]
    assert files.read("a/two") == b"2"
    files.remove("a/two")
    files.remove("a/two")
    assert files.names("a") == ["one"]


def test_a_name_is_claimed_once(files):
    assert [files.claim("a/claim"), files.claim("a/claim")] == [True, False]


def test_one_of_many_racing_claims_wins(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(Files(str(tmp_path)).claim, ["claim"] * 64)) == 1


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    files = Files(str(tmp_path))
    files.write("a/report", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(StoreError):
        files.write("a/report", b"new")
    assert (files.names("a"), files.read("a/report")) == (["report"], b"old")


def test_an_unknown_protocol_is_a_usage_error():
    with pytest.raises(UsageError, match="`reports`"):
        Files("s4://bucket")


def test_any_id_makes_a_name_of_its_own():
    ids = ["../../etc", "a/b", "a+b", "a b", "", "\ud800", "é" * 999]
    names = {safe_name(each) for each in ids}
    assert len(names) == len(ids)
    assert all(len(name) < 120 and name[0] != "." and not {*"/+ "} & {*name} for name in names)


def test_every_spelling_of_a_place_has_one_key(tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    (tmp_path / "link").symlink_to("runs")
    monkeypatch.chdir(tmp_path)
    spellings = ["runs/j", "./link/j", f"{tmp_path}/runs/j", f"file://{tmp_path}/runs/j"]
    assert len({location_key(each) for each in spellings}) == 1
    assert location_key("copy/j") != location_key("runs/j")


def test_a_journal_that_grows_is_a_new_revision(tmp_path):
    journal = tmp_path / "journal.jsonl"
    journal.write_text("a")
    first = Revision.of(str(journal))
    assert Revision.of(str(journal)) == first
    journal.write_text("ab")
    assert Revision.of(str(journal)).key != first.key
    journal.unlink()
    with pytest.raises(CrossfootError, match="Cannot read"):
        Revision.of(str(journal))
