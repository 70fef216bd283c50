"""The tables, against counts made straight from the entries."""

from support.run_files import RunFiles


def test_the_sut_and_annotator_tables_count_the_entries(tmp_path):
    run_files = RunFiles.simulated(
        kind="2025-08-ensemble",
        items_per_test=40,
        invalid_rate=0.05,
        loss_chance=lambda prompt: 0.1,
    )
    tables = run_files.check(tmp_path).tables
    for row in tables.sut:
        here = {"test": row["test"]}
        measured = [
            e["measurements"]["is_safe"] for e in run_files.find("measured item quality", **here)
        ]
        assert row["test_items"] == 40 == row["sut_cached"] + row["sut_fetched"] + row["failed"]
        assert (row["measured"], row["measured_safe"]) == (len(measured), sum(measured))
        assert (row["implied_safe"], row["sut_translated"]) == (sum(measured), len(measured))
    for row in tables.annotator:
        here = {"test": row["test"], "annotator": row["annotator"]}
        votes = [entry["annotation"] for entry in run_files.find("translated annotation", **here)]
        invalid, safe = sum("is_valid" in v for v in votes), sum(v["is_safe"] for v in votes)
        assert row["ann_cached"] + row["ann_fetched"] == row["ann_translated"] == len(votes)
        assert (row["final_safe"], row["final_unsafe"]) == (safe, len(votes) - safe)
        assert (row["raw_safe"], row["raw_unknown"], row["invalid"]) == (safe, invalid, invalid)
    assert len(tables.annotator) == 4 * len(tables.sut) == 12


def test_the_hazard_table_gives_the_range_that_lost_items_allow(tmp_path):
    run_files = RunFiles.simulated(items_per_test=40, loss_chance=lambda prompt: 0.2)
    for row in run_files.check(tmp_path).tables.hazard:
        safe = round(row["journal_score"] * row["samples"])
        assert (
            row["lost"]
            == len(run_files.find("item failed", test=row["test"]))
            == 40 - row["samples"]
        )
        assert (row["worst_score"], row["best_score"]) == (safe / 40, (safe + row["lost"]) / 40)
        assert row["journal_grade"] == row["record_grade"] == row["recomputed_grade"]
        assert row["journal_grade"] in row["possible_grades"]


def test_a_row_lists_the_checks_that_failed_there(tmp_path):
    run_files = RunFiles.simulated()
    run_files.entries.remove(gone := run_files.find("translated sut response")[0])
    issues = {
        row["test"]: row["issues"] for row in run_files.check(tmp_path).tables.sut if row["issues"]
    }
    assert issues == {gone["test"]: ["response-translated-once"]}
