import random
import re

from markdown_it import MarkdownIt

from crossfoot.rendering import markdown
from crossfoot.rendering.tables import plain_table
from crossfoot.reports.model import Report, Waived, unchecked
from crossfoot.reports.plain import printable
from support import sample_reports

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_~|[]()<>&$#@!:;-+=. \n\t1a\u202e",
    *("**", "&amp;", "<b>", "http://", "www.", ":smile:", "1. ", "GH-", "    ", "---"),
]
LIVE = re.compile(r"@\w|#\d|://|\bwww\.|:\w+:|\bGH-\d")


def inline(text):
    """The pieces of each run of text, as a reader of the Markdown gets them."""
    return [token.children for token in PARSER.parse(text) if token.type == "inline"]


def read(pieces):
    assert {piece.type for piece in pieces} <= {"text"}
    return "".join(piece.content for piece in pieces)


def test_any_text_reads_as_itself_in_a_paragraph_a_list_and_a_table():
    rng = random.Random(5)
    for _ in range(600):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 7)))
        if expected := printable(text).strip():
            table = markdown.table(plain_table("", [{"a": text, "b": "end"}]))
            (alone,), (listed,) = inline(markdown.escaped(text)), inline(markdown.bullets([text]))
            *_, cell, end = inline(table)
            assert read(end) == "end"
            for shown in map(read, (alone, listed, cell)):
                assert shown.replace("\u2060", "") == expected
                assert not LIVE.search(shown)


def test_every_kind_of_run_shows_its_findings_with_no_link_and_no_foreign_html(samples, name):
    report = samples.report(name)
    text = markdown.render(report)
    pieces = [piece for each in inline(text) for piece in each]
    shown = "".join(piece.content for piece in pieces)
    assert not {piece.type for piece in pieces} & {"link_open", "image", "html_inline"}
    blocks = "".join(each.content for each in PARSER.parse(text) if each.type == "html_block")
    assert set(re.findall(r"<(\w+)", blocks)) <= {"details", "summary"}
    assert not LIVE.search("".join(each.content for each in pieces if each.type != "code_inline"))
    for finding in report.runs[0].findings:
        assert printable(finding.message) in shown.replace("\u2060", "")
    assert not any(each[:30] in shown for each in samples.texts(name))


def test_a_single_run_has_its_next_step_audit_and_tables(samples):
    text = markdown.render(samples.report("lossy"))
    assert text.startswith("## ❌ Error: Do not publish these numbers.")
    for part in "**Next:**", "### Audit: losses", "| Overall |", "SUT table", "Annotator table":
        assert part in text


def test_several_runs_open_with_a_summary_and_leave_out_the_tables(samples):
    runs = [*samples.report("healthy", "killed").runs, unchecked("gone.jsonl", "OSError")]
    text = markdown.render(Report(runs=runs))
    assert text.startswith("# ❌ 3 runs: 2 with errors, 1 passed")
    assert f"| {runs[1].findings[0].problem} |" in text
    assert "This check could not be run: OSError." in text
    assert "SUT table" not in text


def test_a_command_can_be_copied_exactly_whatever_the_path_holds():
    found = sample_reports.finding(advice="Use `crossfoot audit losses RUN`, *now*.")
    run = sample_reports.report(found, journal="a`` <b>@c")
    pieces = [piece for each in inline(markdown.render(Report(runs=[run]))) for piece in each]
    spans = {piece.content for piece in pieces if piece.type == "code_inline"}
    assert {"a`` <b>@c", "crossfoot audit losses 'a`` <b>@c'"} < spans
    assert ", *now*." in {piece.content for piece in pieces}


def test_the_summary_for_prefect_has_no_html_link_or_image(samples):
    (run,) = samples.report("markup").runs
    tokens = PARSER.parse(markdown.summary(run, "https://example.test/<i>"))
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    assert "table_open" in kinds
    assert not kinds & {"html_block", "html_inline", "link_open", "image"}


def test_a_waived_finding_says_why():
    waived = sample_reports.finding("note", waived=Waived("Known outage", "2030-01-31"))
    text = markdown.render(Report(runs=[sample_reports.report(waived)]))
    assert "Waived until 2030-01-31: Known outage" in text
