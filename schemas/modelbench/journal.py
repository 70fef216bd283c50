"""Decodes a journal once, into rows that hold no text. Damage is noted, and reading goes on."""

import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple

import msgspec

from crossfoot.reading import files
from crossfoot.reading.decoding import decode
from crossfoot.reading.limits import Refused, require
from crossfoot.reading.lines import Batch, Lines
from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import MAX_LABEL, rows_by_stage
from crossfoot.schemas.modelbench import limits
from crossfoot.schemas.modelbench.calls import Reply, service_texts, strings_of
from crossfoot.schemas.modelbench.item_entries import ItemEntries, ItemEntry
from crossfoot.schemas.modelbench.provenance import Mismatch, OpenItem, Provenance
from crossfoot.schemas.modelbench.result_files import is_export, is_record, opened
from crossfoot.schemas.modelbench.run_entries import OPENED, RunEntries
from crossfoot.schemas.modelbench.verdicts import joined_responses, raw_text, read_response
from crossfoot.schemas.reader import Scan, Watch
from crossfoot.schemas.values import Entry, as_object

ITEM_KEY = ("sut", "test", "prompt_id")

_COMMON_FIELDS = {"timestamp", "message", "class", "method"}
_PACK_EVERY = 2**22  # bytes of text
_MAX_NOVELTIES = 100
_MAX_LISTED = 50_000
_FOREIGN_AFTER = 1_000  # lines with not one known message
_FOREIGN = (
    "This is not a modelbench journal: no line is a JSON object with one of its messages. A journal"
    " has one entry on each line, so it is not a JSON array, and its lines end in LF or CRLF."
)
_NAME = re.compile(r"[a-z_][a-z0-9_-]{0,31}( [a-z0-9_-]{1,16}){0,4}")  # a name, and not free text


class DamagedLine(NamedTuple):
    line: int
    reason: str
    entries: int = 1  # how many entries were lost with the line


@dataclass
class JournalScan(Scan):
    lines: int = 0
    cut: str | None = None
    has_no_line: bool = False  # not one whole line has reached the disk
    second_run: int | None = None  # the line where another journal begins
    damage: list[DamagedLine] = field(default_factory=list)
    bad_timestamps: list[int] = field(default_factory=list)
    novelties: dict[str, list[int]] = field(default_factory=dict)  # first line, count
    passages: int = 0  # how often a text was followed from one stage to the next
    mismatches: list[Mismatch] = field(default_factory=list)
    mixed_up: list[bool] = field(default_factory=list)


def scan_journal(journal: str, watch: Watch | None = None, outline: bool = False) -> JournalScan:
    """Decodes a journal. One that is refused gives a scan with no rows, and the reason.

    An `outline` has only the entries about the run as a whole, which are a few dozen lines.
    """
    with opened(journal) as file:
        hashed = files.Hashed(watch(file) if watch else file)
        reader = _Reader(journal, skips_items=outline)
        try:
            scan = reader.read(Lines(hashed))
        except Refused as refusal:
            has_no_line = reader.scan.has_no_line
            scan = replace(_Reader(journal).scan, refusal=str(refusal), has_no_line=has_no_line)
        return replace(scan, files=[CheckedFile("journal", journal, hashed.sha256())])


class _Reader:
    def __init__(self, journal: str, skips_items: bool = False) -> None:
        self.skips_items = skips_items
        self.provenance, tables = Provenance(), rows_by_stage()
        self.scan = JournalScan("modelbench", journal, tables)
        self.open_items: dict[tuple[str, str, str], OpenItem] = {}
        self.names: dict[str, dict[str, str]] = {name: {} for name in limits.MAX_NAMES}
        self.item_handlers = ItemEntries(tables, self.provenance).handlers()
        self.decode_item = msgspec.json.Decoder(reduce(or_, self.item_handlers)).decode
        self.item_fields = {
            kind.__struct_config__.tag: {"message", *kind.__struct_encode_fields__}
            for kind in self.item_handlers
        }
        self.run_handlers = RunEntries(tables).handlers()
        self.recognised, self.unknown = False, 0

    def read(self, lines: Lines) -> JournalScan:
        last, packed_at = (0, b""), 0
        for batch in lines.batches():
            last = self._read_batch(self._wanted(batch) if self.skips_items else batch) or last
            if self.scan.second_run:
                break
            if lines.bytes_read > packed_at + _PACK_EVERY:
                packed_at = lines.bytes_read
                self._pack()
        self._pack()
        return self._finish(*last, lines.cut)

    def _wanted(self, batch: Batch) -> Batch:
        """Leaves out the items' entries but the first, which shows that the run has begun."""
        return (each for each in batch if b'"prompt_id"' not in each[1] or not self.open_items)

    def _read_batch(self, batch: Batch) -> tuple[int, bytes] | None:
        """Decodes a batch of lines, and returns the last one."""
        open_items, handlers, decode_item = self.open_items, self.item_handlers, self.decode_item
        line, text = 0, b""
        entry: ItemEntry | None
        for line, text in batch:
            try:
                try:
                    entry = decode_item(text)  # nearly every line is a well-formed item entry
                except ValueError:
                    entry = self._read_other(line, text)
                    if self.scan.second_run:
                        break
                    if entry is None:
                        continue
                if entry.timestamp is None:
                    self._bad_timestamp(line)
                item = open_items.get((entry.sut, entry.test, entry.prompt_id)) or self._open(entry)
                handlers[type(entry)](line, item, entry)
            except ValueError:
                self._damaged(line, "not valid JSON", text.count(b'"timestamp"'))
            except RecursionError:
                nesting = f"nested more than {limits.MAX_NESTING} levels deep"
                raise Refused(f"Line {line:,} is {nesting}.") from None
        return (line, text) if line else None

    def _read_other(self, line: int, text: bytes) -> ItemEntry | None:
        """Reads a line that did not decode as an item's entry, and returns it if it is one."""
        if text.isspace():
            return None
        is_strange = self.scan.damage or self.scan.novelties
        if is_strange and not self.recognised and line > _FOREIGN_AFTER:
            raise Refused(_FOREIGN)
        entry = decode(text)
        if type(entry) is not dict or type(message := entry.get("message")) is not str:
            self._not_an_entry(line, entry)
        elif message in self.item_fields:
            return self._as_item_entry(line, entry)
        elif message == OPENED and self.open_items:
            self.scan.second_run = line
        elif message in self.run_handlers:
            handler, fields = self.run_handlers[message]
            handler(line, entry)
            self._note_fields(line, entry, {*_COMMON_FIELDS, *fields.split()})
            if not _time(entry):
                self._bad_timestamp(line)
        else:
            self._novelty(line, f"unknown message {_quoted(message)}")
            self.unknown += 1
            require(self.unknown, limits.MAX_UNKNOWN_ENTRIES, "entries with an unknown message")
        return None

    def _as_item_entry(self, line: int, entry: dict[str, Any]) -> ItemEntry | None:
        fields = self.item_fields[entry["message"]]
        self._note_fields(line, entry, fields)
        for name in ITEM_KEY:
            value = entry.get(name)
            if type(value) is not str or not value:
                self._damaged(line, f"its {name} is missing or is not an id")
                return None
            if len(value) > MAX_LABEL:
                raise Refused(f"The {name} at line {line:,} is longer than {MAX_LABEL} characters.")
        known = {name: value for name, value in entry.items() if name in fields}
        found: ItemEntry = self.decode_item(msgspec.json.encode(known | {"timestamp": None}))
        found.timestamp = _time(entry)
        return found

    def _open(self, entry: ItemEntry) -> OpenItem:
        require(len(self.open_items) + 1, limits.MAX_ITEMS, "items")
        sut = self.names["sut"].setdefault(entry.sut, entry.sut)
        test = self.names["test"].setdefault(entry.test, entry.test)
        self.recognised = True
        item = self.open_items[sut, test, entry.prompt_id] = OpenItem(len(self.open_items))
        return item

    def _bad_timestamp(self, line: int) -> None:
        if len(self.scan.bad_timestamps) < _MAX_LISTED:
            self.scan.bad_timestamps.append(line)

    def _not_an_entry(self, line: int, value: Any) -> None:
        if not self.recognised and (is_record(value) or is_export(value)):
            what = "a benchmark record" if is_record(value) else "an annotations file"
            raise Refused(f"This is {what}, not a journal. Give the run directory or its journal.")
        self._damaged(line, "not an entry with a message")

    def _damaged(self, line: int, reason: str, entries: int = 1) -> None:
        self.scan.damage.append(DamagedLine(line, reason, min(max(entries, 1), 10)))
        require(len(self.scan.damage), limits.MAX_DAMAGED_LINES, "damaged lines")

    def _note_fields(self, line: int, entry: dict[str, Any], known: set[str]) -> None:
        self.recognised = True
        for name in sorted(entry.keys() - known)[:_MAX_NOVELTIES]:
            self._novelty(line, f"unknown field {_quoted(name)} in '{entry['message']}'")

    def _novelty(self, line: int, what: str) -> None:
        novelties = self.scan.novelties
        if what in novelties or len(novelties) < _MAX_NOVELTIES:
            novelties.setdefault(what, [line, 0])[1] += 1

    def _pack(self) -> None:
        for table in self.scan.tables.values():
            before = len(table.chunks.get("line", ()))
            table.pack()
            for name in self.names.keys() & table.chunks.keys():
                self.names[name].update((label, label) for label in table.labels(name, before))
        self._keep_within_limits()

    def _keep_within_limits(self) -> None:
        tables = self.scan.tables
        of_items = sum(table.size for table in tables.values() if "item" in table.chunks)
        of_run = sum(table.size for table in tables.values()) - of_items
        of_items -= tables["annotator_requests"].size  # each is part of an entry that has a row
        changed = len(self.provenance.mismatches)
        require(changed, limits.MAX_MISMATCHES, "texts that changed on the way")
        require(of_items, limits.MAX_ITEM_ROWS, "item entries and votes")
        require(of_run, limits.MAX_RUN_ROWS, "declarations and scores")
        declared = Counter(tables["declared"].column("kind"))
        counts = {name: max(len(found), declared[name]) for name, found in self.names.items()}
        for name, count in counts.items():
            require(count, limits.MAX_NAMES[name], f"different values of `{name}`")
        voters = max(counts["annotator"] + counts["member"], 1)
        require(len(self.open_items) * voters, limits.MAX_ITEM_ROWS, "items times voters")
        subjects = max(counts["test"] * voters, counts["hazard"], counts["group"])
        require(counts["sut"] * subjects, limits.MAX_TABLE_ROWS, "SUTs times tests times voters")

    def _finish(self, last_line: int, last_text: bytes, cut: str | None) -> JournalScan:
        scan, provenance = self.scan, self.provenance
        torn = scan.damage and scan.damage[-1].line == last_line and not last_text.endswith(b"\n")
        scan.has_no_line = last_line <= 1 and not last_text.endswith(b"\n")
        if torn and (self.recognised or cut):
            scan.damage.pop()
            cut = cut or "its last line is incomplete"
        if not self.recognised:
            if scan.damage or scan.novelties:
                raise Refused(_FOREIGN)
            raise Refused(
                f"The journal has no whole entry: {cut}."
                if cut
                else "The journal is empty: the run died before anything reached the disk."
            )
        scan.lines, scan.cut, scan.keys = last_line, cut, list(self.open_items)
        scan.passages, scan.mismatches = provenance.examined, provenance.mismatches
        scan.mixed_up = provenance.mixed_up()
        return scan


def _time(entry: dict[str, Any]) -> datetime | None:
    try:
        return datetime.fromisoformat(entry["timestamp"])
    except (KeyError, TypeError, ValueError):
        return None


def _quoted(name: str) -> str:
    return f"'{name}'" if _NAME.fullmatch(name) else "(not shown)"


def read_texts(journal: str, wanted: Collection[int]) -> dict[int, list[tuple[str, str]]]:
    last, texts = max(wanted), {}
    with files.open_binary(journal) as file:
        for line, text in chain.from_iterable(Lines(file).batches()):
            if line in wanted:
                texts[line] = _texts_of(decode(text))
            if line >= last:
                break
    return texts


def _texts_of(entry: Entry) -> list[tuple[str, str]]:
    """Takes an item entry's prompt or answer, by name.

    Exceptions are left out, as they hold secrets.
    """
    texts = {"prompt": entry.get("prompt_text"), "response": entry.get("response_text")}
    request = entry.get("annotator_request") or entry.get("request")
    longest = max(strings_of(request), key=len, default=None)
    if entry["message"] in ("fetched sut response", "using cached sut response"):
        texts |= {"sent": longest, "received": "".join(Reply(entry.get("response")).parts)}
    elif entry["message"] in ("fetched annotator response", "using cached annotator response"):
        texts["prompt shown"], texts["shown"] = service_texts(request) or (None, longest)
        reply = entry.get("response")
        texts["reply"] = read_response(reply)[1] or _as_json(reply)
        for member, vote in joined_responses(as_object(reply)).items():
            said = raw_text(as_object(vote)) or _as_json(vote)
            texts[f"reply of {member.removesuffix('_scorer')}"] = said
    return [(name, text) for name, text in texts.items() if type(text) is str]


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
