"""The real Inspect, in an environment that uv keeps, scores a fake model."""

import json
import zipfile

import pytest

from crossfoot.schemas.inspect.logs import open_log
from support.inspect_logs import FIELDS
from support.real_packages import assert_all_recomputed, problems, written_by

pytestmark = pytest.mark.e2e

PROBLEMS = {
    "every-metric": [],
    "edited": [],
    "retried": [],
    "scored-later": [],
    "own-rules": [],
    "edited-stale": ["reductions-follow"],
    "cut-off-answers": ["few-unread-answers"],
    "cached": ["replies-not-cached"],
}


def test_what_inspect_writes(tmp_path):
    written_by("run_inspect.py", tmp_path, "fields", *PROBLEMS)

    assert {name: problems(tmp_path / name) for name in PROBLEMS} == PROBLEMS
    assert_all_recomputed(tmp_path / "every-metric", 450)
    assert_all_recomputed(tmp_path / "own-rules", 4)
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
