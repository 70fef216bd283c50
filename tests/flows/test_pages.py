import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from crossfoot.service.server.pages import pages
from crossfoot.settings import load_settings
from support.operations import new_run
from support.stored_runs import check_and_store

RELEASE = '[releases.spring]\nsuts = ["absent-model"]\nbenchmarks = ["any"]'


@pytest.fixture
def visitor(webhook, tmp_path):
    (tmp_path / "crossfoot.toml").write_text(RELEASE)
    return TestClient(Starlette(routes=pages(load_settings(), "name:secret")))


@pytest.fixture
def operator(visitor):
    assert visitor.head("/reports/", auth=("name", "secret")).status_code == 200
    return visitor


def test_nothing_shows_without_the_password(visitor, settings, store, tmp_path):
    check_and_store(settings, new_run(tmp_path / "run", "dropped-item"))
    [entry] = store.reports.entries()
    for path in "", "index.html", entry.path, entry.attachment_path("offending-rows.csv"), "absent":
        for headers in {}, {"Authorization": "Basic eDp5"}, {"Cookie": "crossfoot=0"}:
            answer = visitor.get(f"/reports/{path}", headers=headers)
            assert (answer.status_code, "demo-model" in answer.text) == (401, False)


def test_the_board_is_current_and_leads_to_each_file(operator, settings, store, tmp_path):
    assert "Nothing to publish" in operator.get("/reports").text
    check_and_store(settings, new_run(tmp_path / "run", "dropped-item"))
    assert "1 blocked" in operator.get("/reports/").text
    assert "absent-model" in operator.get("/reports/?release=spring").text
    assert operator.get("/reports/?release=winter").status_code == 404

    [entry] = store.reports.entries()
    kinds = {
        "index.html": "text/html",
        entry.path: "application/json",
        entry.attachment_path("report.html"): "text/html",
        entry.attachment_path("offending-rows.csv"): "text/csv",
    }
    for path, kind in kinds.items():
        answer = operator.get(f"/reports/{path}")
        assert (answer.headers["Content-Type"].split(";")[0], "demo-model" in answer.text) == (
            kind,
            True,
        )
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_only_reports_are_shown(operator, store, tmp_path):
    (tmp_path / "private.json").write_text("{}")
    for name in "outbox/a.json", "runs/a/b.json":
        store.files.write(name, b"{}")
    assert operator.get("/reports/runs/a/b.json").status_code == 200
    for path in "outbox/a.json", "runs/%2e%2e/%2e%2e/%2e%2e/private.json", "runs/a", "runs/%00.csv":
        assert operator.get(f"/reports/{path}").status_code == 404
