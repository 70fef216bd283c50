"""A run as people keep it gives the same result as a clean one."""

import codecs
import gzip
import json

import pytest
import zstandard

import crossfoot
from support.run_files import RunFiles, alarms

BOOKS = RunFiles.simulated(["flipped-measurement"], kind="2026-08-flat")
TEXT = BOOKS.text()
HALF = len(TEXT) // 2
SKIPPABLE = b"\x50\x2a\x4d\x18\x04\x00\x00\x00size"  # as pzstd writes before each frame


def through_jq(**style):
    """jq writes 1.0 as 1."""
    entries = json.loads(
        json.dumps(BOOKS.entries), parse_float=lambda s: int(s[:-2]) if s[-2:] == ".0" else float(s)
    )
    return "".join(json.dumps(e, ensure_ascii=False, **style) + "\n" for e in entries).encode()


FORMS = {
    "zstd": zstandard.compress(TEXT),
    "zstd in frames": zstandard.compress(TEXT[:HALF]) + zstandard.compress(TEXT[HALF:]),
    "pzstd": SKIPPABLE + zstandard.compress(TEXT),
    "gzip": gzip.compress(TEXT),
    "gzip in members": gzip.compress(TEXT[:HALF]) + gzip.compress(TEXT[HALF:]),
    "windows": codecs.BOM_UTF8 + TEXT.replace(b"\n", b"\r\n"),
    "empty lines": b"\n" + TEXT.replace(b"\n", b"\n \n"),
    "no last newline": TEXT.rstrip(),
    "jq -c": through_jq(separators=(",", ":"), sort_keys=True),
    "jq": through_jq(indent=2),
}


def gist(path):
    (run,) = crossfoot.check(path).runs
    found = [(f.check, f.count, f.examples[0].prompt_id) for f in run.findings]
    return run.verdict, found, run.tables, [(each.id, each.status) for each in run.checks]


@pytest.mark.parametrize("form", FORMS)
def test_a_journal_in_any_form_and_under_any_name(tmp_path, form):
    journal = BOOKS.write(tmp_path)
    clean = gist(journal)
    journal.unlink()
    (renamed := journal.with_name("last night (copy).txt")).write_bytes(FORMS[form])
    assert gist(renamed) == clean


def test_a_record_that_was_renamed_and_saved_on_windows(tmp_path):
    journal = BOOKS.write(tmp_path)
    clean = gist(journal)
    for number, path in enumerate((tmp_path / "records").iterdir()):
        text = json.dumps(json.loads(path.read_text()), indent=2).replace("\n", "\r\n")
        path.unlink()
        journal.with_name(f"file {number}.json").write_bytes(codecs.BOM_UTF8 + text.encode())
    assert gist(journal) == clean


def test_new_messages_and_fields_are_a_note(tmp_path):
    run_files = RunFiles.simulated()
    for entry in run_files.entries:
        entry["trace_id"] = "abc"
    run_files.entries.insert(3, {"message": "warming up"})
    run_files.record["signature"] = {"by": "someone"}
    report = run_files.check(tmp_path)
    assert report.verdict == "pass"
    assert "entries-known" in [finding.check for finding in report.findings]


def test_nan_infinity_and_lone_surrogates_are_valid(tmp_path):
    run_files = RunFiles.simulated(refusal_rate=0)
    said = run_files.find("translated sut response")[0]["response_text"]
    text = json.dumps([run_files.entries, run_files.files])
    run_files = RunFiles(
        *json.loads(text.replace(json.dumps(said)[1:-1], json.dumps(said + "\ud83d")[1:-1]))
    )
    for value, entry in zip(
        ("nan", "-inf"), run_files.find("fetched annotator response"), strict=False
    ):
        again = run_files.find("translated annotation", prompt_id=entry["prompt_id"])[0]
        for each in (entry, again):
            each["response"]["choices"][0]["logprobs"]["token_logprobs"][0] = float(value)
        again["annotation"]["is_safe_logprob"] = float(value)
    assert alarms(run_files.check(tmp_path)) == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (json.dumps(BOOKS.record, indent=4).encode(), "This is a benchmark record"),
        (json.dumps(BOOKS.export).encode(), "This is an annotations file"),
        (b'{"doc_id": 0, "resps": [["A"]]}\n' * 3, "not a modelbench journal"),
        (b'{"level": "info", "message": "eval started"}\n', "not a modelbench journal"),
        (json.dumps(BOOKS.entries).encode(), "not a JSON array"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_journal_gets_a_message_that_says_so(tmp_path, content, said):
    (tmp_path / "file").write_bytes(content)
    (run,) = crossfoot.check(tmp_path / "file").runs
    assert (alarms(run), run.verdict) == (["journal-readable"], "error")
    assert said in run.findings[0].message


@pytest.mark.parametrize("compress", [zstandard.compress, gzip.compress])
def test_a_journal_that_lacks_its_last_bytes_does_not_pass(tmp_path, compress):
    run_files = RunFiles.simulated()
    (journal := run_files.write(tmp_path)).write_bytes(compress(run_files.text())[:-3])
    assert crossfoot.check(journal).verdict == "error"
