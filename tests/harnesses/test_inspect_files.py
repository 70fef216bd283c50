import gzip
import io
import json
import tracemalloc
import zipfile

import pytest

import crossfoot
from crossfoot.reading import json_stream
from crossfoot.schemas.inspect import logs
from crossfoot.schemas.inspect.reader import InspectReader
from support.inspect_logs import TASK_ID, InspectLog, call, sample, samples, zstd_zip


@pytest.fixture
def log():
    return InspectLog.of(samples())


@pytest.mark.parametrize("name", ["renamed.eval", "renamed.zip", "journal.json"])
def test_a_log_is_known_by_its_content(check, log, tmp_path, name):
    log.write(tmp_path, name)
    (tmp_path / "logs.json").write_text(json.dumps({name: log.header}))
    (tmp_path / "Dockerfile.eval").write_text("FROM python\n")

    report = check(tmp_path)

    assert (report.harness, report.findings, report.attempts[0].score) == ("inspect", [], 0.75)


def test_a_json_log_is_read_whatever_the_order_of_its_keys(check, log, tmp_path):
    log.score["metrics"] = dict(reversed(log.score["metrics"].items()))
    path = log.write(tmp_path, "log.json")
    path.write_text(json.dumps(dict(reversed(json.loads(path.read_text()).items()))))

    report = check(tmp_path)
    assert (report.findings, report.attempts[0].score) == ([], 0.75)


def test_zstd_members_are_read_across_frames_and_held_to_their_checksums(found, log, tmp_path):
    path, content = tmp_path / "log.eval", zstd_zip(log.members())
    path.write_bytes(content)
    assert found(path) == {}

    path.write_bytes(content.replace(b'{"id"', b'{"ie"', 1))
    assert found(path)["lines-intact"] == "error"


def test_the_last_member_of_a_name_counts(found, log, tmp_path):
    right = log.members()["samples/0_epoch_1.json"]
    log.samples[0] = b"{}"
    path = log.write(tmp_path)
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("samples/0_epoch_1.json", right)

    assert found(path) == {}


@pytest.mark.parametrize("name", ["log.eval", f"2026-09-01T02-00-00+00-00_sums_{TASK_ID}.json"])
@pytest.mark.parametrize("size", [0, 700])
def test_a_log_that_is_cut_off_is_an_error_and_has_not_ended(check, log, tmp_path, name, size):
    path = log.write(tmp_path, name)
    path.write_bytes(path.read_bytes()[:size])

    report = check(tmp_path)

    assert (report.harness, report.findings[0].check) == ("inspect", "journal-readable")
    assert not InspectReader().probe(str(path), []).ended


def test_a_log_ends_when_it_has_a_header(check, log, tmp_path):
    path = str(log.write(tmp_path))
    assert InspectReader().probe(path, [])[:4] == (True, False, [path], [])

    log.header = log.summaries = log.reductions = None
    del log.samples[5:]

    (finding,) = check(log).findings
    assert finding.message == "The run was killed, or is still going, with 5 of 8 samples logged."
    assert not InspectReader().probe(path, []).ended


@pytest.mark.parametrize(
    "name", ["{}.eval", "2026-09-0{}T02-00-00+00-00_sums_" + TASK_ID + ".eval"]
)
def test_a_retry_replaces_the_log_that_failed_unless_that_is_named(check, log, tmp_path, name):
    log.header["status"] = "error"
    first = log.write(tmp_path, name.format(1))
    log.header["status"], log.header["eval"]["created"] = "success", "2026-09-02T02:00:00+00:00"
    second = log.write(tmp_path, name.format(2))

    assert check(tmp_path).journal == str(second)
    assert check(first).verdict == "error"


def test_two_copies_of_one_log_do_not_replace_each_other(log, tmp_path):
    log.header["status"] = "error"
    paths = [str(log.write(tmp_path, name)) for name in ("1.eval", "2.eval")]

    assert [InspectReader().replaced_by(each) for each in paths] == [None, None]


def test_a_later_log_of_another_task_id_replaces_nothing(log, tmp_path):
    log.header["status"] = "error"
    log.write(tmp_path, "1.json")
    log.header["eval"] |= {"created": "2026-09-02T02:00:00+00:00", "task_id": "B" * 22}
    log.write(tmp_path, "2.json")

    assert len(crossfoot.check(tmp_path).runs) == 2


def test_a_small_file_that_would_unpack_to_a_large_one_is_refused(found, log, tmp_path):
    path = tmp_path / "log.eval"
    path.write_bytes(zstd_zip(log.members() | {"samples/big.json": b" " * 2**24}))

    assert found(path) == {"journal-readable": "error"}


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_a_field_of_the_wrong_type_counts_as_absent_and_the_rest_is_read(
    found, log, tmp_path, name
):
    first = log.samples[0]
    first |= {"metadata": [], "input": [7, {"content": [{"text": {}}]}], "choices": "AB"}
    first["events"] += ["note", *call(name=None), {"event": "sandbox", "output": "ok"}]
    first["scores"]["match"] |= {"answer": ["4"], "history": None}
    assert found(log.write(tmp_path, name)) == {}

    first["output"] |= {"completion": "Another reply", "model": 7}
    assert found(log.write(tmp_path, name)) == {"values-follow": "error"}


def test_a_log_of_early_2024_has_one_score_for_each_sample(found, log, tmp_path):
    log.header["results"] = {"scorer": {"name": "match"}, "metrics": log.score["metrics"]}
    log.reductions = None
    for each in log.samples:
        each["score"] = each.pop("scores")["match"]

    assert found(log.write(tmp_path, "early.json")) == {}


@pytest.mark.parametrize("stem", ["renamed", f"2026-09-01T02-00-00+00-00_sums_{TASK_ID}"])
def test_a_log_that_was_recovered_or_scored_again_replaces_its_original(check, log, tmp_path, stem):
    for suffix in ("", "-recovered", "-recovered-scored", "-recovered-scored-1"):
        latest = log.write(tmp_path, f"{stem}{suffix}.eval")

        assert check(tmp_path).journal == str(latest)


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_a_log_that_was_gzipped_is_read(check, log, tmp_path, name):
    path = log.write(tmp_path, name)
    path.with_name(f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()

    assert check(tmp_path).attempts[0].score == 0.75


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git LFS"), (b"<html>", "not JSON")],
)
def test_a_file_that_is_named_like_a_log_is_not_passed_over(check, tmp_path, content, reason):
    (tmp_path / "b.eval").write_bytes(content)

    (finding,) = check(tmp_path).findings
    assert (finding.check, reason in finding.message) == ("journal-readable", True)


def test_a_json_log_is_read_in_much_less_memory_than_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 2**14)
    log = InspectLog.of([sample(id, reply="long " * 8000) for id in range(1, 101)])
    for each in log.reductions[0]["samples"]:
        each["explanation"] = "long " * 8000
    path = log.write(tmp_path, "log.json")

    tracemalloc.start()
    with path.open("rb") as file, logs.open_log(file) as opened:
        count = sum(1 for _ in opened.samples(dict))
        reduced = opened.part(logs.REDUCTIONS, list[logs.Reduction])[0].samples
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (count, len(reduced)) == (100, 100)
    assert peak < path.stat().st_size / 5


def test_a_value_is_read_wherever_the_blocks_of_the_stream_end(monkeypatch):
    value = {"a": [1.5e10, float("-inf"), None, True, '\U0001f600 é "\\'], "b": {"c": ""}}
    text = json.dumps([value, "\ud800"]).encode()
    for size in range(14, len(text)):
        monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", size)

        stream = json_stream.JsonStream(io.BytesIO(text).read)

        assert list(stream.elements()) == [value, "\ufffd"]


def test_a_json_log_with_a_huge_sample_is_refused_plainly(check, tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 2**14)
    monkeypatch.setattr(logs, "MAX_SAMPLE_BYTES", 2**20)
    path = InspectLog.of([sample(1, reply="long" * 2**18)]).write(tmp_path, "log.json")

    assert "a sample of over 1 MiB" in check(path).findings[0].message


def test_an_attempt_says_when_it_was_last_scored_or_edited(check, log):
    log.samples[0]["events"][0]["timestamp"] = "1970-01-01T00:00:10+00:00"
    assert check(log).attempts[0].scored_at == 10

    edit = {"value": "C", "provenance": {"timestamp": "1970-01-01T00:00:20Z"}}
    log.samples[1]["scores"]["match"]["history"] = [{"value": "C"}, edit]
    assert check(log).attempts[0].scored_at == 20


@pytest.mark.parametrize("suffix", ["eval", "json"])
def test_a_log_that_is_cut_off_names_its_model_only_if_its_start_does(tmp_path, suffix):
    path = InspectLog.of(samples(20)).write(tmp_path, f"2026-09-01T02-00-00+00-00_a_b.{suffix}")
    whole, (sound,) = path.read_bytes(), crossfoot.check(path).runs

    def named(size):
        path.write_bytes(whole[:size])
        (run,) = crossfoot.check(path).runs
        return run.verdict, run.suts, run.benchmarks

    assert named(len(whole) // 2) == ("error", sound.suts, sound.benchmarks)
    assert named(100) == ("error", [], [])
