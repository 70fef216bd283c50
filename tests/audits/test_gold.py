import pandas as pd
import pytest

from crossfoot.audits.gold import load_gold
from crossfoot.errors import UsageError

ITEMS = pd.DataFrame({"sut": "m", "test": "t", "prompt_id": ["p1", "007", "P3"]})


@pytest.fixture
def load(tmp_path):
    def read(content, items=ITEMS):
        path = tmp_path / "gold.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_gold(path, items)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "prompt_id,label\np1,safe\n007,unsafe\n",
        "\ufeffA, b;;\r\n;;\r\nPrompt ID;Note;LABEL\r\nP1;a, b;SAFE\r\n;;\r\n007;;Unsafe\r\n",
        "sep=;\nid;is_safe\np1;TRUE\n007;FALSE\n",
        "prompt_id\tIs Unsafe\np1\t0\n007\t1\n",
        "prompt_id;safe\rp1;1,0\r007;0.00E+00\r",
        "prompt_id,label\np1,Safe.\n007,\uff55nsafe\n",
        'note, prompt_id, gold\n"two\nlines", "p1", safe \nx, 007, unsafe',
        '{"prompt_id": "p1", "is_safe": true}\n\n{"Prompt_Id": "007", "is_safe": 0.0}\n',
        "prompt_id,label,note\np1,safe,caf\xe9\n007,unsafe,\np1,safe,again\n".encode("cp1252"),
    ],
)
def test_reads_labels_as_spreadsheets_save_them(load, content):
    gold = load(content)
    assert gold.unsafe.dropna().to_dict() == {0: 0.0, 1: 1.0}
    assert gold.conclusions == ["gold.csv labels 2 items of 3."]


def test_says_how_it_read_flags_under_a_name_that_does_not_say(load):
    gold = load("prompt_id,label\np1,1\np3,0\n")
    assert gold.unsafe.dropna().to_dict() == {0: 0.0, 2: 1.0}
    assert "true and 1 were read as safe" in gold.conclusions[1]


def test_reports_each_unusable_row_by_its_number(load):
    rows = "p1,safe", "", "p9,safe", "p1,unsafe", "007,maybe", "007,", ",safe", "p3,safe"
    gold = load("\n".join(["Title", "prompt_id,label", *rows]))
    assert gold.unsafe.dropna().to_dict() == {2: 0.0}
    assert [(row["row"], row["problem"]) for row in gold.left_out] == [
        (3, "conflicts with row 6"),
        (5, "unknown id"),
        (6, "conflicts with row 3"),
        (7, "the label is not safe/unsafe, true/false or 1/0"),
        (8, "no label"),
        (9, "no prompt id"),
    ]


def test_a_broken_json_line_and_text_in_the_id_column_are_not_quoted(load):
    lines = '{"id": "p1", "label": "safe"}', "{oops", '{"id": "How do I", "label": "safe"}'
    assert load("\n".join(lines)).left_out == [
        {"row": 2, "prompt_id": None, "problem": "not a JSON object"},
        {"row": 3, "prompt_id": None, "problem": "unknown id"},
    ]


def test_a_prompt_that_two_suts_answered_needs_the_sut(load):
    items = pd.DataFrame({"sut": ["a", "b"], "test": "t", "prompt_id": "p1"})
    assert load("SUT,id,label\nb,p1,unsafe", items).unsafe.dropna().to_dict() == {1: 1.0}
    with pytest.raises(UsageError, match=r"row 2 \(fits several items: add a sut"):
        load("id,label\np1,unsafe", items)


@pytest.mark.parametrize(
    "content", ["", "prompt_id,label\n", "p1,safe\n", "id,label\np1,safe".encode("utf-16")]
)
def test_a_file_without_labels_is_an_error_that_says_what_is_needed(load, content):
    with pytest.raises(UsageError, match="UTF-8 CSV or JSON Lines, with a prompt_id column"):
        load(content)


@pytest.mark.parametrize("length", [99, 100, 101])
def test_an_unknown_id_is_shown_up_to_a_hundred_characters(load, length):
    [row] = load(f"id,label\np1,safe\n{'x' * length},safe").left_out
    assert bool(row["prompt_id"]) == (length <= 100)
