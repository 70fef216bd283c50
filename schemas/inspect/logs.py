"""Opens a log in either of its two formats, and gives its header, samples and other parts."""

import re
import struct
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, islice
from tempfile import TemporaryFile
from types import UnionType
from typing import Any, BinaryIO, TypeVar, cast, get_args

import msgspec
import zstandard
from msgspec import Struct

from crossfoot.reading.decoding import decode
from crossfoot.reading.json_stream import JsonStream, ValueTooLarge
from crossfoot.reading.limits import Refused, require
from crossfoot.reading.lines import Lines
from crossfoot.schemas.credentials import LONGEST_KEY, find_key
from crossfoot.schemas.evals.scan import MAX_ITEMS
from crossfoot.schemas.values import Entry, as_object

Kind = TypeVar("Kind")

MAX_JSON_BYTES = 2**30  # of one member of an .eval log
MAX_SAMPLE_BYTES = 2**28  # of one sample, or one part of the header, in a .json log
MAX_UNPACKED_BYTES = 32 * 2**30
MAX_EXPANSION = 1_000  # times the size of the zip file, beyond the first MiB
MAX_SCORES = 1_000  # entries in the results, and in the reductions

START, HEADER = "_journal/start.json", "header.json"
SUMMARIES, REDUCTIONS = "summaries.json", "reductions.json"

_MAX_START_BYTES = 2**24
_ZIP = b"PK"
_ZSTD = 93  # a zip method that `zipfile` reads only from Python 3.14
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends in the lengths of two fields that follow it
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)
_HEADER_FIELDS = (
    *("version", "status", "eval", "plan", "results", "stats", "error", "invalidated"),
    *("config_updates", "log_updates", "metadata"),
)


# The fields that are read, under Inspect's names. Most of a log's bytes are in the others.


class ContentPart(Struct, frozen=True):
    type: Any = None
    text: str | None = None


class ChatMessage(Struct, frozen=True):
    content: str | list[ContentPart] = ""
    tool_calls: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join([each.text for each in self.content if each.text is not None])

    @property
    def has_media(self) -> bool:
        """Whether it has an image or the like, which is an answer. Thinking is not one."""
        parts = [] if isinstance(self.content, str) else self.content
        return any(each.type not in ("text", "reasoning") for each in parts)


class ChatChoice(Struct, frozen=True):
    message: ChatMessage = ChatMessage()
    stop_reason: Any = None


class ModelOutput(Struct, frozen=True):
    model: str = ""
    completion: str = ""
    choices: list[ChatChoice] = []  # it has none if no model was called

    @property
    def reply(self) -> str:
        return self.completion or (self.choices[0].message.text if self.choices else "")


class ScoreEdit(Struct, frozen=True):
    value: Any = "UNCHANGED"
    provenance: Entry | None = None


class SampleScore(Struct, frozen=True):
    value: Any = None
    answer: str | None = None
    explanation: str | None = None
    reason: str | None = None
    metadata: Entry | None = None
    history: list[ScoreEdit] = []


class SampleEvent(Struct, frozen=True):
    """Holds the fields of every kind of event that is read."""

    event: Any = None
    type: Any = None
    name: str = ""
    timestamp: Any = None
    intermediate: Any = None
    scorer: Any = None
    score: SampleScore = SampleScore()
    target: Any = None
    model: str = ""
    config: Any = None
    output: ModelOutput | str | None = None  # a sandbox's is text
    cache: Any = None
    error: Any = None


class SampleRef(Struct, frozen=True):
    id: Any = None
    epoch: Any = None


class SampleSummary(SampleRef, frozen=True):
    uuid: str | None = None
    score: SampleScore | None = None  # until mid-2024
    scores: dict[str, SampleScore] = {}
    error: Any = None
    limit: Any = None


class EvalSample(SampleSummary, frozen=True):
    input: str | list[ChatMessage] = ""
    choices: list[Any] | None = None
    target: Any = None
    metadata: Entry = {}
    output: ModelOutput = ModelOutput()
    events: list[SampleEvent] = []
    error_retries: list[Any] | None = None
    invalidation: Any = None
    model_usage: Entry = {}
    model_fallbacks: Any = None

    @property
    def prompts(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else [it.text for it in self.input]


class ReducedScore(Struct, frozen=True):
    id: Any = msgspec.field(default=None, name="sample_id")
    value: Any = None


class Reduction(Struct, frozen=True):
    scorer: Any = None
    reducer: Any = None
    samples: list[ReducedScore] = []


_fields = cache(msgspec.structs.fields)


def typed(value: Any, kind: type[Kind]) -> Kind:
    """Converts a JSON value to one of the types above. What has the wrong type is left empty."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, kind)
    options: tuple[Any, ...] = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    found = options[-1]()
    for option in options:
        empty, inner = option(), get_args(option)
        if type(value) is dict and isinstance(empty, Struct):
            given = (each for each in _fields(option) if each.encode_name in value)
            found = option(**{it.name: typed(value[it.encode_name], it.type) for it in given})
        elif type(value) is type(empty) is dict:
            found = {key: typed(each, inner[1]) for key, each in value.items()}
        elif type(value) is type(empty) is list:
            found = [typed(each, inner[0]) for each in value]
    return cast(Kind, found)


class CutOff(Refused):
    """The log ends too soon, as it also does for a moment while it is being written."""


class JsonLog:
    """Holds one sample in memory at a time. Its reductions are known once those have been read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.header: Entry = {}
        self.key_place = ""  # where the first key is, in what has been read
        self._reductions: list[Reduction] = []
        self._samples = self._read()
        if next(self._samples, False) and not self._has_whole_header():
            # Inspect writes the header first, but a tool such as jq can reorder the fields.
            deque(self._samples, maxlen=0)
            self._samples = self._read()
            next(self._samples)

    def part(self, name: str, kind: type[Kind]) -> Kind:
        """Gives the reductions. The other parts are only in an .eval log, and are empty here."""
        return typed(self._reductions if name == REDUCTIONS else None, kind)

    def samples(self, kind: type[Kind]) -> Iterator[tuple[str, Kind]]:
        """Yields each sample after its place. Raises Refused."""
        for at, each in enumerate(self._samples, 1):
            yield f"sample {at:,} of the file", typed(each, kind)

    def require_end(self) -> None:
        """Raises Refused unless the file is whole."""
        deque(self._samples, maxlen=0)

    def _has_whole_header(self) -> bool:
        has_results = "results" in self.header or self.header.get("status") != "success"
        return has_results and self.header.keys() >= {"status", "eval", "stats"}

    def _searched(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Passes the blocks on, and notes the line of the first key in them."""
        line, overlap = 1, b""
        for block in blocks:
            if not self.key_place:
                text = overlap + block
                if (at := find_key(text)) is not None:
                    line += text.count(b"\n", len(overlap), at)
                    self.key_place = f"line {line:,}"
                line += block.count(b"\n")
                # A key can lie across two blocks. The overlap begins with a whole word.
                overlap = re.sub(rb"^[\w.+/-]*", b"", text[-LONGEST_KEY:])
            yield block

    def _read(self) -> Iterator[Any]:
        """Reads the file from its start. Yields True where the samples begin, and then each."""
        self._file.seek(0)
        lines = Lines(self._file)
        first = next(blocks := lines.blocks(), b"")
        if b"\0" in first[:4]:
            raise Refused("This file is UTF-16, or is not text. Save it as UTF-8.")
        blocks = self._searched(chain([first], blocks))
        stream = JsonStream(lambda _: next(blocks, b""), MAX_SAMPLE_BYTES)
        try:
            for key in stream.fields():
                if key == "samples" and stream.peek() == "[":
                    yield True
                    yield from stream.elements()
                elif key == "reductions" and stream.peek() == "[":
                    reductions = (_reduction(stream) for _ in stream.positions())
                    self._reductions = list(islice(reductions, MAX_SCORES + 1))
                    require(len(self._reductions), MAX_SCORES, "reductions")
                elif key in _HEADER_FIELDS:
                    self.header[key] = stream.value()
                else:
                    stream.value()
            if stream.peek() or lines.cut:
                raise ValueError
        except ValueTooLarge:
            raise Refused(f"The log has a sample of over {MAX_SAMPLE_BYTES >> 20} MiB.") from None
        except (ValueError, RecursionError):
            reason = "it is cut off, or is not JSON" if first.strip() else "it is empty"
            raise CutOff(f"The log cannot be read: {lines.cut or reason}.") from None


def _reduction(stream: JsonStream) -> Reduction:
    """Reads one scorer's reductions without their text, which can be half of the file."""
    if stream.peek() != "{":
        return typed(stream.value(), Reduction)
    found = {}
    for key in stream.fields():
        if key == "samples" and stream.peek() == "[":
            listed = islice(stream.elements(), MAX_ITEMS + 1)
            found[key] = [typed(each, ReducedScore) for each in listed]
            require(len(found[key]), MAX_ITEMS, "reduced scores")
        else:
            found[key] = stream.value()
    return typed(found, Reduction)


class ZipLog:
    """Unpacks one member of an .eval log at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._zstd = file, zstandard.ZstdDecompressor()
        self.key_place = ""  # the first member with a key, of those that have been read
        size = file.seek(0, 2)
        try:
            self._zip = zipfile.ZipFile(file)
        except _UNREADABLE:
            raise CutOff("The log is a zip file that is cut off or damaged.") from None
        # A name can occur twice, and the last counts.
        self._members = {each.filename: each for each in self._zip.infolist() if not each.is_dir()}
        require(len(self._members), MAX_ITEMS, "members")
        sizes = [each.file_size for each in self._members.values()]
        require(max(sizes, default=0), MAX_JSON_BYTES, "bytes in one member")
        require(sum(sizes), min(MAX_UNPACKED_BYTES, 2**20 + MAX_EXPANSION * size), "bytes unpacked")
        header = self.part(HEADER if HEADER in self._members else START, Entry)
        if header is None or not self._members:
            raise CutOff("The log's header is damaged.")
        self.header = header

    def part(self, name: str, kind: type[Kind]) -> Kind | None:
        """Decodes a member. It is empty if there is none, and None if it cannot be read."""
        if name not in self._members:
            return kind()
        try:
            text = self._unpacked(self._members[name])
            if not self.key_place and find_key(text) is not None:
                self.key_place = name
            try:
                return msgspec.json.decode(text, type=kind)
            except ValueError:  # it holds NaN, or a value of the wrong type
                return typed(decode(text), kind)
        except _UNREADABLE:
            return None

    def samples(self, kind: type[Kind]) -> Iterator[tuple[str, Kind | None]]:
        """Yields each sample after its place. One that cannot be read is None."""
        return ((it, self.part(it, kind)) for it in self._members if it.startswith("samples/"))

    def require_end(self) -> None:
        """Does nothing, since a zip file's directory is at its end and has been read."""

    def _unpacked(self, member: zipfile.ZipInfo) -> bytes:
        """Reads no more than the size that the member declares, which is within the limits."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as opened:
                return opened.read(member.file_size)
        if member.compress_type != _ZSTD or member.compress_size > 2 * member.file_size + 2**10:
            raise zipfile.BadZipFile
        self._file.seek(member.header_offset)
        skipped = sum(_LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size)))
        packed = self._file.read(skipped + member.compress_size)[skipped:]
        if zstandard.frame_content_size(packed) == member.file_size:  # one frame holds it all
            text = self._zstd.decompress(packed)
        else:
            text = self._zstd.stream_reader(packed, read_across_frames=True).read(member.file_size)
        if zlib.crc32(text) != member.CRC:
            raise zipfile.BadZipFile
        return text


@contextmanager
def open_log(file: BinaryIO) -> Iterator[JsonLog | ZipLog]:
    """Opens a log, which may have been compressed with gzip or zstd. Raises Refused."""
    file.seek(0)
    if file.read(len(_ZIP)) == _ZIP:
        yield _of_inspect(ZipLog(file))
        return
    file.seek(0)
    blocks = Lines(file).blocks()
    if not (first := next(blocks, b"")).startswith(_ZIP):
        yield _of_inspect(JsonLog(file))
        return
    with TemporaryFile() as unpacked:  # a zip file is read out of order
        unpacked.writelines(chain([first], blocks))
        yield _of_inspect(ZipLog(unpacked))


def spec_at_start(file: BinaryIO) -> Entry:
    """Reads "eval" from the start of a log that is cut off. It is empty if that is cut off too."""
    file.seek(0)
    with suppress(Refused, *_UNREADABLE):
        text = next(Lines(file).blocks(), b"")
        if text.startswith(_ZIP):  # the first member is the header as the run began
            packed = text[_LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(text)) :]
            method = int.from_bytes(text[8:10], "little")
            if method == _ZSTD:
                text = zstandard.ZstdDecompressor().stream_reader(packed).read(_MAX_START_BYTES)
            elif method == zipfile.ZIP_DEFLATED:
                text = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, _MAX_START_BYTES)
            else:
                text = packed
        blocks = iter([text])
        stream = JsonStream(lambda _: next(blocks, b""))
        for key in stream.fields():
            if (value := stream.value()) and key == "eval":
                return as_object(value)
    return {}


def _of_inspect(log: JsonLog | ZipLog) -> JsonLog | ZipLog:
    if not as_object(log.header.get("eval")):
        raise Refused("The file is not an Inspect log: it does not say what was evaluated.")
    return log
