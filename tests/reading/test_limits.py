"""Any bytes get a report, and what is beyond a limit is refused within 1 GiB."""

import gzip
import json
import os
import resource
import subprocess
import sys
from random import Random

import pytest
import zstandard

import crossfoot
from crossfoot.schemas.modelbench import limits
from crossfoot.schemas.modelbench.journal import scan_journal
from support.run_files import RunFiles

TEXT = RunFiles.simulated(kind="2026-08-graph", hazards=2, items_per_test=3).text()
HEAD = b"".join(TEXT.splitlines(keepends=True)[:4])


def mangled(rng):
    data = bytearray(rng.choice([bytes, bytes, gzip.compress, zstandard.compress])(TEXT))
    for _ in range(rng.choice([1, 3, 30])):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 5, 500])
        source = rng.randrange(len(TEXT))
        data[at : at + rng.choice([0, size])] = rng.choice(
            [rng.randbytes(size), b"", TEXT[source : source + size], b"\n", b'"', b"\\ud800", b"{"]
        )
    return bytes(data)


def test_no_bytes_make_the_reader_raise(tmp_path):
    rng, path = Random(1), tmp_path / "journal"
    for attempt in range(600):
        path.write_bytes(mangled(rng) if attempt % 10 else rng.randbytes(rng.randrange(300)))
        scan = scan_journal(str(path))
        assert scan.refusal or scan.lines


def test_no_bytes_crash_a_check(tmp_path):
    rng, path = Random(2), tmp_path / "journal"
    for _ in range(30):
        path.write_bytes(mangled(rng))
        assert not crossfoot.check(path).runs[0].crashed


def queued(number, **fields):
    ids = {"sut": "s", "test": "t", "prompt_id": f"p{number}"}
    return json.dumps({"message": "queuing item", "timestamp": "2026-01-01"} | ids | fields) + "\n"


BEYOND = {
    "longer than 8 MiB": lambda: [b"a" * 2**24] * 128,
    "nested more than": lambda: [b'{"message":"x","a":' + b"[" * 10**5 + b"]" * 10**5 + b"}\n"],
    "4,000,000 lines": lambda: [b"\n" * 2**24] * 64,
    "10,000 damaged lines": lambda: [b"x\n" * 2**23] * 16,
    "values of `sut`": lambda: [queued(n, sut=f"s{n}").encode() for n in range(1000)],
    "300,000 items": lambda: [queued(n).encode() for n in range(limits.MAX_ITEMS + 1)],
    "longer than 512 characters": lambda: [queued(0, sut="s" * 513).encode()],
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("limit", BEYOND)
def test_a_journal_beyond_a_limit_is_refused_within_1_gib(tmp_path, limit):
    with zstandard.open(tmp_path / "journal.jsonl.zst", "wb") as file:
        for part in [HEAD, *BEYOND[limit]()]:
            file.write(part)
    done = subprocess.run(
        [sys.executable, "-m", "crossfoot", "check", str(tmp_path), "--format", "json"],
        capture_output=True,
        env=os.environ | {"PYTHONPATH": ""},  # so that garbage is collected as usual
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    (finding,) = json.loads(done.stdout)["runs"][0]["findings"]
    assert (done.returncode, finding["check"]) == (1, "journal-readable")
    assert limit in finding["message"]


def test_an_id_may_have_512_characters(tmp_path):
    (tmp_path / "journal").write_bytes(HEAD + queued(0, prompt_id="p" * 512).encode())
    assert scan_journal(str(tmp_path / "journal")).keys == [("s", "t", "p" * 512)]


@pytest.mark.parametrize(("most", "refused"), [(2**20, True), (2**22, False)])
def test_a_long_zstd_window_is_read_until_it_holds_too_much(tmp_path, monkeypatch, most, refused):
    monkeypatch.setattr("crossfoot.reading.lines.MAX_WINDOW_BYTES", most)
    long = zstandard.ZstdCompressionParameters(window_log=31, enable_ldm=True)
    stream = zstandard.ZstdCompressor(compression_params=long).compressobj()
    text = TEXT + (b" " * 2**18 + b"\n") * 8
    (tmp_path / "journal").write_bytes(stream.compress(text) + stream.flush())
    scan = scan_journal(str(tmp_path / "journal"))
    assert ("--long" in (scan.refusal or ""), len(scan.keys), scan.cut) == (
        refused,
        0 if refused else 6,
        None,
    )
