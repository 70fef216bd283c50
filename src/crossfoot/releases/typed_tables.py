"""Finds the tables in a Markdown or CSV file, as the text that a reader sees in each cell."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from markdown_it import MarkdownIt

from crossfoot.errors import UsageError

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".html", ".htm")
CSV_SUFFIXES = (".csv", ".tsv")

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6", "summary", "caption")  # the widest first
_UNREAD = ("sup", "s", "del", "strike", "script", "style")  # footnote marks, and what is struck out
_WIDEST_SPAN = 200


class TypedCell(NamedTuple):
    text: str
    line: int
    link: str = ""  # the address of its first link, which often names a model in full


@dataclass
class TypedTable:
    """A cell that spans several rows or columns is in each of them."""

    headings: list[TypedCell] = field(default_factory=list)  # above it, the nearest first
    rows: list[list[TypedCell]] = field(default_factory=list)


def read_tables(name: str, content: bytes) -> list[TypedTable]:
    """Reads a file as CSV or as Markdown, by the end of its name."""
    text = _decoded(content)
    if not name.lower().endswith(CSV_SUFFIXES):
        return _markdown_tables(text)
    try:
        return [TypedTable(rows=list(_csv_rows(text)))]
    except csv.Error as error:
        raise UsageError(f"Cannot read {name} as CSV: {error}.") from None


def _decoded(content: bytes) -> str:
    """Decodes UTF-8, and what spreadsheets and editors write on Windows."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def _csv_rows(text: str) -> Iterator[list[TypedCell]]:
    """Splits at the sign that the header has most of. Where that is not a comma, numbers may."""
    lines = (line for line in text.splitlines() if any(sign in line for sign in "\t;,"))
    header = next(lines, "")
    delimiter = max("\t;,", key=lambda sign: len(next(csv.reader([header], delimiter=sign), [])))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        yield [TypedCell(" ".join(each.split()), reader.line_num) for each in row]


def _markdown_tables(text: str) -> list[TypedTable]:
    """Renders the file block by block, so that tables in Markdown and in HTML are read alike."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    reader, line = _TableReader(), 1
    for token in parser.parse(text):
        line = token.map[0] + 1 if token.map else line
        reader.read(parser.renderer.render([token], parser.options, {}), line)
    reader.close()
    return reader.tables


class _TableReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[TypedTable] = []
        self._lines_read = 0
        self._shift = 0  # from a line of the HTML to the file's
        self._headings: dict[int, TypedCell] = {}  # by level
        self._in_table = False
        self._row: dict[int, TypedCell] = {}  # by column
        self._spanning: dict[int, tuple[TypedCell, int]] = {}  # by column, with its rows to come
        self._open: tuple[str, dict[str, str | None]] | None = None  # the cell or heading
        self._cell = TypedCell("", 0)
        self._unread = 0  # how many such elements are open

    def read(self, html: str, line: int) -> None:
        """Reads the HTML of a block that begins on this line of the file."""
        self._shift = line - 1 - self._lines_read
        self._lines_read += html.count("\n")
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self._end_row()
            self._in_table, self._spanning = True, {}
            above = [self._headings[level] for level in sorted(self._headings, reverse=True)]
            self.tables.append(TypedTable(above))
        elif tag == "tr":
            self._end_row()
        elif tag in ("td", "th") or (tag in _HEADINGS and not self._open):
            self._end_cell()
            self._open = tag, dict(attrs)
            self._cell, self._unread = TypedCell("", self.getpos()[0] + self._shift), 0
        elif tag in _UNREAD:
            self._unread += 1
        elif tag == "a" and not self._cell.link:
            self._cell = self._cell._replace(link=dict(attrs).get("href") or "")
        elif tag in ("br", "p", "div", "sub", "small"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("tr", "table"):
            self._end_row()
            self._in_table &= tag == "tr"
        elif self._open and tag == self._open[0]:
            self._end_cell()
        elif tag in _UNREAD:
            self._unread = max(0, self._unread - 1)

    def handle_data(self, data: str) -> None:
        if self._open and not self._unread:
            self._cell = self._cell._replace(text=self._cell.text + data)

    def close(self) -> None:
        super().close()
        self._end_row()

    def _end_cell(self) -> None:
        if not self._open:
            return
        (tag, attributes), self._open = self._open, None
        cell = self._cell._replace(text=" ".join(self._cell.text.replace("\u2060", "").split()))
        if tag == "caption" and self._in_table:
            self.tables[-1].headings.insert(0, cell)
        elif tag in _HEADINGS:
            level = _HEADINGS.index(tag)
            self._headings = {k: v for k, v in self._headings.items() if k < level} | {level: cell}
        elif self._in_table:
            column = max(self._row, default=-1) + 1
            while column in self._spanning:
                column += 1
            for at in range(column, column + _span(attributes.get("colspan"))):
                self._row[at] = cell
                self._spanning[at] = cell, _span(attributes.get("rowspan"))

    def _end_row(self) -> None:
        self._end_cell()
        if self._row:
            cells = {at: cell for at, (cell, _) in self._spanning.items()}
            blank = TypedCell("", self._cell.line)
            self.tables[-1].rows.append([cells.get(at, blank) for at in range(max(cells) + 1)])
            self._spanning = {at: (it, n - 1) for at, (it, n) in self._spanning.items() if n > 1}
            self._row = {}


def _span(text: str | None) -> int:
    return min(max(int(text), 1), _WIDEST_SPAN) if text and text.isdecimal() else 1
