"""Each limit on a size or a length in reading a run, from both sides."""

import io
import json
import struct
from contextlib import nullcontext

import pytest

from crossfoot.checks.evals import losses
from crossfoot.checks.inspect import samples as sample_checks
from crossfoot.reading import json_stream
from crossfoot.reading.limits import Refused
from crossfoot.reading.lines import Lines
from crossfoot.schemas.credentials import find_credentials, find_key, holds_key
from crossfoot.schemas.evals import scan as evals
from crossfoot.schemas.evals.settings import setting, settings_in
from crossfoot.schemas.inspect import logs, reader, samples as rows
from crossfoot.schemas.inspect.header import DeclaredScorer, LogHeader, fragments
from crossfoot.schemas.inspect.names import MetricNames, ScoreKeys, shown_id
from crossfoot.schemas.inspect.scores import Answer, ScoreFit, fit, trouble
from crossfoot.schemas.values import as_count, is_id
from support.inspect_logs import InspectLog, metric, sample, samples, zstd_zip

RANDOM = "q7Xk2vRm9T" * 3


@pytest.fixture
def scan(tmp_path):
    return lambda log, name="log.eval": reader.InspectReader().scan(str(log.write(tmp_path, name)))


def damage(log):
    log.samples[:3] = [b"{"] * 3


def second_reduction(log):
    log.reductions *= 2


def second_score(log):
    log.header["results"]["scores"] *= 2


def two_labels(log):
    log.score["metrics"] = {name: metric("stderr", 0, cluster=name) for name in "ab"}


def member_sizes(log):
    return [len(each) for each in log.members().values()]


@pytest.mark.parametrize(
    ("module", "limit", "edit", "name", "most", "what"),
    [
        (evals, "MAX_DAMAGE", damage, "log.eval", 3, "damaged entries"),
        (evals, "MAX_ITEMS", None, "log.eval", 8, "items"),
        (evals, "MAX_VALUES", None, "log.eval", 8, "values"),
        (logs, "MAX_ITEMS", None, "log.eval", 12, "members"),
        (logs, "MAX_ITEMS", None, "log.json", 8, "reduced scores"),
        (logs, "MAX_SCORES", second_reduction, "log.eval", 2, "reductions"),
        (logs, "MAX_SCORES", second_reduction, "log.json", 2, "reductions"),
        (logs, "MAX_SCORES", second_score, "log.eval", 2, "scores in its results"),
        (logs, "MAX_JSON_BYTES", None, "log.eval", max, "bytes in one member"),
        (logs, "MAX_UNPACKED_BYTES", None, "log.eval", sum, "bytes unpacked"),
        (reader, "MAX_METRICS", None, "log.eval", 2, "metrics"),
        (rows, "MAX_LABELS", two_labels, "log.eval", 2, "metadata keys"),
    ],
)
def test_a_log_is_refused_only_beyond_a_limit(
    scan, monkeypatch, module, limit, edit, name, most, what
):
    log = InspectLog.of(samples())
    if edit:
        edit(log)
    most = most(member_sizes(log)) if callable(most) else most

    monkeypatch.setattr(module, limit, most)
    assert scan(log, name).refusal is None
    monkeypatch.setattr(module, limit, most - 1)
    assert f"over {most - 1:,} {what}" in scan(log, name).refusal


@pytest.mark.parametrize("excess", [0, 1])
def test_a_zip_file_may_unpack_to_a_mebibyte_and_a_thousand_times_its_size(excess):
    content = bytearray(zstd_zip({"header.json": b"{}", "big": b"12345"}))
    at = content.rindex(b"PK\1\2") + 24  # where the last member declares its size
    struct.pack_into("<L", content, at, 2**20 + 1000 * len(content) - len(b"{}") + excess)

    if excess:
        with pytest.raises(Refused, match="bytes unpacked"):
            logs.ZipLog(io.BytesIO(content))
    else:
        assert logs.ZipLog(io.BytesIO(content)).header == {}


@pytest.mark.parametrize(("padding", "is_read"), [(0, True), (1, False)])
def test_a_member_may_be_packed_to_twice_its_size_and_a_kibibyte(padding, is_read):
    log = logs.ZipLog(io.BytesIO(zstd_zip({"header.json": b"{}", "small": b"[1, 2, 3]"})))
    log._members["small"].compress_size = 2 * len(b"[1, 2, 3]") + 2**10 + padding

    assert log.part("small", list) == ([1, 2, 3] if is_read else None)


def test_a_file_of_one_json_value_may_be_as_large_as_its_limit():
    assert evals.read_json(Lines(io.BytesIO(b"[1]")), 3) == [1]
    with pytest.raises(Refused):
        evals.read_json(Lines(io.BytesIO(b"[1]")), 2)


def test_a_streamed_value_is_refused_only_if_over_the_limit_of_it_is_not_yet_whole(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 20)
    text = json.dumps("x" * 40).encode()

    assert json_stream.JsonStream(io.BytesIO(text).read, largest=30).value() == "x" * 40
    with pytest.raises(json_stream.ValueTooLarge):
        json_stream.JsonStream(io.BytesIO(text).read, largest=29).value()


def test_a_json_log_is_read_once_if_its_header_comes_first(monkeypatch, scan):
    log, readings = InspectLog.of(samples()), []
    log.header = {"status": "error", "eval": log.header["eval"], "stats": {}}
    monkeypatch.setattr(logs, "find_key", readings.append)

    assert (scan(log, "log.json").status, len(readings)) == ("error", 1)


@pytest.mark.parametrize("module", [losses, sample_checks])
@pytest.mark.parametrize("most", [2, 3])
def test_samples_that_are_not_there_are_listed_up_to_a_limit(check, monkeypatch, module, most):
    log = InspectLog.of(samples())
    if module is losses:
        log.samples = log.summaries = []
        log.header["results"]["completed_samples"] = 5
    else:
        del log.samples[5:]
    monkeypatch.setattr(module, "MAX_OFFENCES", most)

    assert ("more than can be listed" in check(log).findings[0].message) is (most == 2)


def test_times_counts_ids_and_names_have_ranges():
    last = 253_370_764_799
    assert [*map(evals.plausible_time, (0, 1, last, last + 1))] == [None, 1, last, None]
    assert [*map(as_count, (-1, 0, 2**53 - 1, 2**53))] == [None, 0, 2**53 - 1, None]
    assert (is_id("x" * 512), is_id("x" * 513)) == (True, False)
    header = LogHeader({"eval": {"task": "x" * 600, "task_id": "x" * 600}})
    assert header.task == header.task_id == evals.model_name("x" * 600) == "x" * 512
    assert len(fragments("_".join("abcdefghijklmn"))) == 1 + 2 * 10


def test_the_name_of_a_damaged_member_is_cut_short(tmp_path):
    members = InspectLog.of(samples(1)).members() | {"samples/" + "x" * 300: b"{ oops"}
    (tmp_path / "log.eval").write_bytes(zstd_zip(members))

    (found,) = reader.InspectReader().scan(str(tmp_path / "log.eval")).damage
    assert len(found.detail) == 200


@pytest.mark.parametrize(("start", "words"), [(b"\xff\xfe{\0", "UTF-16"), (b'{"ev\0', "not JSON")])
def test_a_file_with_a_null_in_its_first_four_bytes_is_no_text(start, words):
    with pytest.raises((Refused, ValueError), match=words):
        evals.read_json(Lines(io.BytesIO(start)), 9)
    with pytest.raises(Refused, match=words):
        logs.JsonLog(io.BytesIO(start))


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_sample_is_refused_once_more_than_the_limit_of_it_is_read(monkeypatch, beyond):
    head, text = (
        b'{"status": "error", "eval": {}, "stats": {}, "samples": [',
        b'"%b"]}' % (b"x" * 99),
    )
    monkeypatch.setattr(
        Lines, "blocks", lambda _: iter([head + text[: 50 + beyond], text[50 + beyond :]])
    )
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 20)
    monkeypatch.setattr(logs, "MAX_SAMPLE_BYTES", 50)

    with pytest.raises(Refused, match="a sample of over") if beyond else nullcontext():
        logs.JsonLog(io.BytesIO()).require_end()


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_key_is_found_within_reach_of_its_name_and_its_start(monkeypatch, beyond):
    named = f" -----BEGIN {'A' * (10 + beyond)} PRIVATE KEY-----\\n{RANDOM}"
    address = "db" + "://".ljust(289 + beyond, "u") + f":{RANDOM[:10]}@host"
    token = '{"a": ' + '"eyJhbGciOiJ9.eyJ'.ljust(400 + beyond, "q"), f'.{RANDOM}"}}'
    monkeypatch.setattr(Lines, "blocks", lambda _: map(str.encode, token))

    places = [find_key(f'{each}"'.encode()) for each in (named, address)]

    assert [*map(bool, (*places, logs.JsonLog(io.BytesIO()).key_place))] == [not beyond] * 3


@pytest.mark.parametrize("beyond", [0, 1])
def test_the_start_of_a_scorers_reason_is_read(beyond):
    score = logs.SampleScore(reason="timeout".rjust(100 + beyond))

    assert (trouble(DeclaredScorer("own", {}), score) is None) is bool(beyond)


@pytest.mark.parametrize(
    ("kept", "hashed"), [(2**53 - 1, 2**53), ("x" * 80, "x" * 81), (["x"] * 8, ["x"] * 9)]
)
def test_a_large_setting_is_kept_as_a_hash(kept, hashed):
    values = [str(setting("a", each, "protocol")[0].value) for each in (kept, hashed)]

    assert [each.startswith("#") for each in values] == [False, True]


@pytest.mark.parametrize(("count", "stored"), [(200, 200), (201, 1)])
def test_over_200_settings_of_one_object_are_one_hash(scan, count, stored):
    log, values = InspectLog.of(samples(1)), {f"a{at}": at for at in range(count)}
    log.header["eval"]["task_args"] = values

    assert len(settings_in("args", values, "protocol")) == stored
    assert sum(each.kind == "variant" for each in scan(log).settings) == stored


@pytest.mark.parametrize(
    ("finds", "make", "least"),
    [
        (holds_key, lambda it: f"api_key={it}", 12),
        (find_credentials, lambda it: {"token": it}, 12),
        (find_credentials, lambda it: f"https://{it}@host", 20),
        (find_key, lambda it: f' api_key: {it}"'.encode(), 23),
        (find_key, lambda it: f' DB_PASSWORD={it}"'.encode(), 10),
        (find_key, lambda it: f' db://me:{it}@host"'.encode(), 10),
    ],
)
def test_a_secret_has_a_least_length_for_its_place(finds, make, least):
    assert finds(make(RANDOM[:least]))
    assert not finds(make(RANDOM[: least - 1]))


def test_a_generated_password_has_a_run_of_letters_or_digits_for_every_three_characters():
    assert find_key(b' DB_PASSWORD=qwz794mnb586"')
    assert not find_key(b' DB_PASSWORD=qwz794mnb5860"')


def test_a_credentials_place_is_named_to_six_levels():
    value = {"api_key": "hunter22"}
    for name in "fedcba":
        value = {name: value}

    assert find_credentials(value)[0].place == "a.b.c.d.e.api_key"


@pytest.mark.parametrize(("length", "is_found"), [(20_000, True), (20_001, False)])
def test_the_start_of_an_error_is_searched_for_passwords(scan, length, is_found):
    message = " https://me:hunter22@".rjust(length, "-")

    log = InspectLog.of([sample(1, error_retries=[{"message": message}])])

    assert bool(scan(log).credentials) is is_found


def test_some_of_the_metadata_is_kept_for_a_tasks_own_metric(scan):
    log = InspectLog.of([sample(1, metadata=dict.fromkeys(map(str, range(1100)), "own"))])
    log.samples[0]["scores"]["match"]["metadata"] = dict.fromkeys(map(str, range(30)), 1)
    log.score["metrics"] = {"own": metric("own", 1)}

    tables = scan(log).tables

    assert (tables["labels"].size, tables["measures"].size) == (1000, 20)


@pytest.mark.parametrize(("words", "is_shown"), [(2, True), (3, False)])
def test_three_words_of_a_prompt_are_no_name(words, is_shown):
    name, prompt = " ".join(["one", "two", "three"][:words]), "one two three four"
    header = LogHeader({"results": {"scores": [{"name": "own", "metrics": {name: {}}}]}})
    names, keys = MetricNames(header), ScoreKeys(header)
    names.compare(prompt, "", [])
    keys.compare([name], prompt, "")

    assert (names.shown_metric(header.metrics[-2]) == name, not keys.quoted) == (is_shown,) * 2


def test_an_id_of_up_to_six_words_is_shown():
    assert (shown_id("a b c d e f"), shown_id("a b c d e f g")[0]) == ("a b c d e f", "#")


def fit_of(scorer, reply, target, answer, value, **options):
    score = logs.SampleScore(value, answer, reply)
    return fit(DeclaredScorer(scorer, options), score, Answer(reply, [target], 4))


@pytest.mark.parametrize("beyond", [0, 1])
def test_an_answer_is_looked_for_near_the_ends_of_a_reply(beyond):
    def is_missed(reply, **options):
        return (
            fit_of("match", reply, "17", "", "I", numeric=True, **options) is ScoreFit.TARGET_MISSED
        )

    assert is_missed("17 ".ljust(200 + beyond, "x")) is not bool(beyond)
    assert is_missed(" 17".rjust(200 + beyond, "x"), location="begin") is not bool(beyond)
    held = fit_of("match", "Paris ".ljust(200 + beyond, "x"), "Paris", "", "I")
    assert held is (ScoreFit.FOLLOWS if beyond else ScoreFit.TARGET_HELD)
    last = fit_of("choice", "ANSWER: B\n".ljust(2000 + beyond, "x"), "A", "A", "C")
    assert last is (ScoreFit.FOLLOWS if beyond else ScoreFit.EARLIER_ANSWER)


@pytest.mark.parametrize(
    ("arguments", "options", "expected"),
    [
        # From 100,000, Inspect's five digits no longer tell what it read.
        (
            ("match", "1 or 99999x 2", "99999", "99999", "I"),
            {"numeric": True, "location": "any"},
            "TARGET_MISSED",
        ),
        (("match", "100001", "100000", "1e+05", "C"), {"numeric": True}, "OTHER_NUMBER"),
        (("match", "It is 1.000095", "1", "1.000095", "C"), {"numeric": True}, "FOLLOWS"),
        (("match", "It is 1.000105", "1", "1.000105", "C"), {"numeric": True}, "OTHER_NUMBER"),
        (("f1", "dog", "cat", "dog", 0.0051), {}, "FOLLOWS"),
        (("f1", "red cat", "cat", "red cat", 0.6716), {}, "FOLLOWS"),
        (("f1", "red cat", "cat", "red cat", 0.6718), {}, None),
        (
            ("answer", "ANSWER: A\nANSWER: B", "A", "A", "C"),
            {"pattern": "letter"},
            "EARLIER_ANSWER",
        ),
        (("answer", "ANSWER: A\nANSWER: Be", "A", "A", "C"), {"pattern": "letter"}, "FOLLOWS"),
        (("match", "x is it", "x", "", "I"), {}, "FOLLOWS"),
        (("match", "xy is it", "xy", "", "I"), {}, "TARGET_HELD"),
        (("includes", "7" + "1" * 39, "1" * 39, "", "C"), {}, "PART_OF_NUMBER"),
        (("includes", "7" + "1" * 40, "1" * 40, "", "C"), {}, "FOLLOWS"),  # it is taken as text
    ],
)
def test_a_scorers_rule_has_limits(arguments, options, expected):
    assert fit_of(*arguments, **options) is (expected and ScoreFit[expected])
