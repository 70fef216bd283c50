"""The real Inspect, in an environment that uv keeps, scores a fake model."""

import json
import zipfile

import pytest

import crossfoot
from crossfoot.schemas.inspect.logs import open_log
from support.inspect_logs import FIELDS
from support.real_packages import problems, written_by

pytestmark = pytest.mark.e2e

PROBLEMS = {
    "edited": [],
    "retried": [],
    "scored-later": [],
    "edited-stale": ["reductions-follow"],
    "cut-off-answers": ["few-unread-answers"],
    "cached": ["replies-not-cached"],
}
FEWEST_METRICS = {"every-metric": 450, "own-rules": 4}  # of sound runs, each of which is recomputed


def test_what_inspect_writes(tmp_path):
    written_by("run_inspect.py", tmp_path, "fields", *FEWEST_METRICS, *PROBLEMS)

    assert {name: problems(tmp_path / name) for name in PROBLEMS} == PROBLEMS
    for name, fewest in FEWEST_METRICS.items():
        report = crossfoot.check(tmp_path / name)
        recomputed = [row["recomputed_score"] for run in report.runs for row in run.tables.metric]
        assert (report.verdict, len(recomputed) >= fewest) == ("pass", True)
        assert None not in recomputed
    for part, names in json.loads((tmp_path / "fields").read_text()).items():
        assert sorted(names) == sorted(" ".join(FIELDS[part].values()).split())

    (path,) = (tmp_path / "edited").glob("*.eval")
    short = tmp_path / "short.eval"
    with path.open("rb") as file, open_log(file) as log, zipfile.ZipFile(short, "w") as archive:
        for name, content in [("header.json", log.header), *list(log.samples(dict))[1:]]:
            archive.writestr(name, json.dumps(content))
    assert problems(short) == ["items-logged-once"]
    path.write_bytes(path.read_bytes()[:-100])
    assert problems(path) == ["journal-readable"]
