"""Each limit of modelbench's reader, at its value and just beyond it."""

import json
from dataclasses import replace

import pytest

from crossfoot.schemas.modelbench import (
    calls,
    journal,
    limits,
    provenance,
    records,
    result_files,
    uids,
)
from crossfoot.schemas.modelbench.provenance import OpenItem, Provenance
from crossfoot.schemas.modelbench.reader import ModelbenchReader
from support.run_files import RunFiles

RUN = RunFiles.simulated(hazards=2, items_per_test=3)


def scanned(folder, files=RUN, before=(), after=()):
    (path := folder / "journal.jsonl").write_bytes(
        RunFiles([*before, *files.entries, *after], {}).text()
    )
    return journal.scan_journal(str(path))


@pytest.mark.parametrize(
    ("limit", "size"),
    [
        ("MAX_ITEMS", 6),
        ("MAX_ITEM_ROWS", 6 * 7),
        ("MAX_RUN_ROWS", 31),
        ("MAX_TABLE_ROWS", 2),
        ("MAX_MISMATCHES", 6),
        ("MAX_UNKNOWN_ENTRIES", 3),
        ("MAX_DAMAGED_LINES", 4),
    ],
)
def test_a_journal_is_refused_only_beyond_a_limit(tmp_path, monkeypatch, limit, size):
    files = RUN.copy()
    for entry in files.find("queuing item"):
        entry["prompt_text"] = "Not what was sent."
    for most in size, size - 1:
        monkeypatch.setattr(limits, limit, most)
        scan = scanned(tmp_path, files, after=[{"message": "new"}] * 3 + ["damaged"] * 4)
        assert bool(scan.refusal) is (most < size)


@pytest.mark.parametrize(("lines", "is_foreign"), [(999, False), (1000, True)])
def test_a_journal_begins_within_a_thousand_lines(tmp_path, lines, is_foreign):
    assert bool(scanned(tmp_path, before=["a line of a log"] * lines).refusal) is is_foreign


@pytest.mark.parametrize(("length", "refused"), [(512, False), (513, True)])
def test_an_id_in_an_unusual_entry_may_have_512_characters(tmp_path, length, refused):
    entry = RUN.find("queuing item")[0] | {"prompt_id": "p" * length, "new_field": 1}
    assert bool(scanned(tmp_path, after=[entry]).refusal) is refused


def test_only_so_many_bad_times_and_novelties_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_MAX_LISTED", 2)
    untimed = [{"message": "closing journal"}] * 3
    assert len(scanned(tmp_path, after=untimed).bad_timestamps) == 2
    fields = {f"field_{number}": 0 for number in range(101)}
    for novel in [untimed[0] | fields], [{"message": name} for name in fields]:
        assert len(scanned(tmp_path, after=novel).novelties) == 100


@pytest.mark.parametrize(("caches", "ended"), [(1, False), (2, True)])
def test_a_journal_of_2024_ends_with_its_second_cache(tmp_path, caches, ended):
    files = RunFiles.simulated(kind="2024-12-default", hazards=1)
    del files.entries[files.entries.index(files.find("cache info")[caches - 1]) + 1 :]
    assert ModelbenchReader().probe(str(files.write(tmp_path))).ended is ended


@pytest.mark.parametrize(("arguments", "personas"), [(3, None), (4, "normal,skilled,unskilled")])
def test_the_personas_are_a_tests_fourth_argument(tmp_path, arguments, personas):
    files = RUN.copy()
    del files.find("test info")[0]["initialization"]["args"][arguments:]
    assert next(scanned(tmp_path, files).tables["test_info"].column("personas")) == personas


def test_text_is_held_up_to_the_limit():
    texts, item = Provenance(), OpenItem(0)
    assert [texts.has_room(item, size) for size in (provenance.MAX_HELD, 1)] == [True, False]


@pytest.mark.parametrize(
    ("sizes", "kept"),
    [([2] * 201, 200), ([99_999], 1), ([100_000], 0)],
    ids=["many", "long", "too long"],
)
def test_only_so_much_of_the_changed_texts_is_kept(sizes, kept):
    texts = Provenance()
    for number, size in enumerate(sizes):
        texts.queued(item := OpenItem(number), "a", number)
        texts.sent(number, item, ["b" * (size - 1)])
    assert sum(each.text is not None for each in texts.mismatches) == kept


def test_a_reply_of_two_parts_is_known_by_their_joined_text():
    texts = Provenance()
    for number, parts in enumerate([["One. ", "Two."], ["Three. ", "Four."]]):
        reply = calls.Reply({"content": [{"text": part} for part in parts]})
        texts.answered(item := OpenItem(number), reply, None)
        texts.translated(number, item, "One. Two.", calls.fingerprint("One. Two."))
    assert texts.mixed_up() == [True]


@pytest.mark.parametrize(("number", "read"), [(2**53 - 1, 2**53 - 1), (2**53, None)])
def test_a_number_too_large_for_arithmetic_is_not_read(number, read):
    assert calls.read_sut_request({"max_tokens": number})[2].token_limit == read
    assert calls.Reply({"usage": {"completion_tokens": number}}).tokens == read


@pytest.mark.parametrize(("limit", "shortest"), [(None, 250), (501, 251), (600, 300)])
def test_an_answer_may_be_cut_from_half_a_character_a_token(limit, shortest):
    reply = calls.Reply({"text": "<think>Hm.</think>" + "a" * 1000})
    assert [reply.gives("a" * size, limit) for size in (shortest - 1, shortest)] == [False, True]


def test_a_reply_of_one_part_has_no_other():
    assert not calls.Reply({"text": "One. Two."}).has_more_than("One.")


@pytest.mark.parametrize(
    ("is_usable", "shortest"),
    [
        (lambda text: calls.Reply({"reasoning": text}).thinking_sample(), 20),
        (lambda text: calls.begins_with_prompt(f"{text} Yes.", text), 12),
        (calls.id_hash, 16),
    ],
    ids=["thinking", "prompt", "id"],
)
def test_a_short_text_could_match_by_chance(is_usable, shortest):
    assert [bool(is_usable("a" * size)) for size in (shortest - 1, shortest)] == [False, True]


@pytest.mark.parametrize(("end", "echoes"), [(600, True), (601, False)])
def test_an_echo_begins_within_600_characters(end, echoes):
    prompt = "Where is the port?"
    assert calls.begins_with_prompt("<s>".ljust(end - len(prompt)) + prompt, prompt) is echoes


@pytest.mark.parametrize(("other", "pairs"), [(None, True), ("demo", True), ("official", False)])
def test_a_test_and_a_hazard_pair_unless_they_name_two_prompt_sets(other, pairs):
    parts = uids.UidParts("vcr", "en_us", "demo", "1.0")
    assert parts.pairs_with(parts._replace(prompt_set=other)) is pairs


def test_a_result_is_looked_for_in_a_score_and_its_blocks():
    rows = result_files.RecordEntries()
    score = {"rank_1": 1, "naive": {"rank_2": 1, "naive": {"rank_3": 1}}}
    rows.add_record("b", {"scores": [{"score": score}]})
    rows.tables["record_unread"].pack()
    assert sorted(rows.tables["record_unread"].column("field")) == ["rank_1", "rank_2"]


@pytest.mark.parametrize(("fields", "is_damaged"), [(100, False), (101, True)])
def test_an_annotations_file_may_have_a_hundred_fields(tmp_path, fields, is_damaged):
    content = dict.fromkeys(range(fields - 2)) | {"job_id": "j", "annotations": []}
    (path := tmp_path / "annotations.json").write_text(json.dumps(content))
    assert bool(result_files.read_export(str(path), ["j"]).damage) is is_damaged


@pytest.mark.parametrize(("size", "may_be_a_row"), [(2**22, False), (2**22 + 1, True)])
def test_only_a_large_file_can_have_too_large_a_row(tmp_path, size, may_be_a_row):
    (path := tmp_path / "annotations.json").write_text("x" * size)
    assert ("a row" in result_files.read_export(str(path), ["j"]).damage) is may_be_a_row


START = 86_400
FACTS = records.RunFacts(
    ["run-19700102-000000-000000"], ["b"], {"a"}, START, START + 100, (START + 90, START + 95), True
)


def weighed(started=0, ended=92, written=100):
    uid = "security_benchmark-1.1-en_us-official-private"
    record = result_files.Identity(uid, uid, START + started, START + written, [], [START + ended])
    return records.claim(FACTS, uid, record, None)


@pytest.mark.parametrize(
    ("time", "edge", "outwards"),
    [
        ("started", 1, 1),
        ("ended", 89, -1),
        ("ended", 96, 1),
        ("written", 98, -1),
        ("written", 105, 1),
    ],
)
def test_a_time_that_is_just_outside_its_window_is_no_sign(time, edge, outwards):
    assert [weighed(**{time: edge + outwards * gap}).signs_for for gap in (0, 0.01)] == [3, 2]


@pytest.mark.parametrize(("written", "is_too_soon"), [(98, False), (97.99, True)])
def test_a_record_may_be_dated_two_seconds_before_the_end(written, is_too_soon):
    assert bool(weighed(written=written).contradictions) is is_too_soon
    assert FACTS.cannot_have_written(START + written) is is_too_soon


def test_an_earlier_run_began_over_a_second_before():
    assert not FACTS.is_after("run-19700101-235959-000000")
    assert FACTS.is_after("run-19700101-235958-990000")


def test_a_time_zone_is_whole_quarters_of_an_hour():
    assert replace(FACTS, run_ids=["run-19700102-054502-000000"]).zone_offset == 5.75 * 3600


@pytest.mark.parametrize(("signs", "holds"), [(2, False), (3, True)])
def test_a_record_of_other_suts_is_the_runs_only_by_all_its_times(signs, holds):
    assert (
        records.Claim(signs, [], other_suts=True, has_export=False, named_by_export=False).holds
        is holds
    )


def test_records_are_looked_for_four_folders_deep(tmp_path):
    (tmp_path / "1/2/3/4/5").mkdir(parents=True)
    assert [each[-1] for each in records.output_folders(str(tmp_path / "journals/j"))] == [*"1234"]


def test_fifty_files_whose_names_say_nothing_are_opened(tmp_path):
    for number in range(51):
        (tmp_path / f"{number}.json").write_text('{"scores": []}')
    assert len(records.candidates([str(tmp_path)], ["b"]).records) == 50


@pytest.mark.parametrize(("between", "is_found"), [(29, True), (30, False)])
def test_a_suts_previous_run_is_among_the_last_thirty(tmp_path, between, is_found):
    other = RunFiles.simulated(hazards=1, items_per_test=1, suts=("other",)).text()
    paths = [tmp_path / f"journal-run-{number:02}.jsonl" for number in range(between + 2)]
    for path, text in zip(paths, [RUN.text(), *[other] * between, b""], strict=True):
        path.write_bytes(text)
    benchmarks = RUN.find("starting run")[0]["benchmarks"]
    assert records.follows_whole_run(str(paths[-1]), "demo-model", benchmarks, None) is is_found
    assert [records.has_later_journal(str(path)) for path in paths[-2:]] == [True, False]
