"""Follows each item's text from stage to stage, holding it only while the item is open."""

from typing import Any, NamedTuple

from crossfoot.schemas.modelbench import vendors
from crossfoot.schemas.modelbench.verdicts import Reading
from crossfoot.schemas.values import Entry, fingerprint

# The links of the chain.
SENT, TRANSLATED, SHOWN, JUDGED, TRACED = "sent", "translated", "shown", "judged", "traced"

MAX_HELD = 300_000_000  # characters of open items; text beyond that is not followed
MAX_KEPT = 200  # mismatches whose text is kept, to compare them with each other
MAX_KEPT_SIZE = 100_000
_SEVERAL = -1


class OpenItem:
    """One item, and the text that is held of it until it ends."""

    __slots__ = ("held", "item", "prompt", "raw", "reworded", "text", "vote")

    def __init__(self, item: int) -> None:
        self.item = item
        self.held = 0
        self.prompt: str | None = None
        self.reworded = False  # the annotator is meant to see another prompt than the SUT
        self.raw: tuple[Any, list[str], Entry] | None = None  # response, its strings, its facts
        self.text: str | None = None
        self.vote: tuple[Any, Any, Any, Reading, str | None] | None = None


class Mismatch(NamedTuple):
    """A text that should have been among `strings`. The texts are None beyond MAX_KEPT."""

    line: int
    item: int
    link: str
    annotator: Any
    text_hash: int
    string_hashes: list[int]  # longest string first
    text: str | None
    strings: list[str] | None


class Provenance:
    def __init__(self) -> None:
        self.examined = 0
        self.mismatches: list[Mismatch] = []
        self._held = 0
        self._texts: dict[str, dict[int, int]] = {SENT: {}, TRANSLATED: {}}
        self._carriers: dict[str, dict[int, int]] = {SENT: {}, TRANSLATED: {}, SHOWN: {}}

    def close(self, open_item: OpenItem) -> None:
        self._held -= open_item.held
        open_item.held = 0
        open_item.prompt = open_item.raw = open_item.text = open_item.vote = None

    def _has_room(self, open_item: OpenItem, size: int) -> bool:
        if self._held + size > MAX_HELD:
            return False
        self._held += size
        open_item.held += size
        return True

    def queued(self, open_item: OpenItem, prompt: str, prompt_hash: int, reworded: bool) -> None:
        open_item.prompt = prompt if self._has_room(open_item, len(prompt)) else None
        open_item.reworded = reworded
        _own(self._texts[SENT], prompt_hash, open_item.item)

    def sent(self, line: int, open_item: OpenItem, strings: list[str]) -> None:
        """The request to the SUT holds the queued prompt."""
        prompt = open_item.prompt
        if prompt is not None and not self._carries(line, open_item, SENT, None, prompt, strings):
            open_item.prompt = None  # so that one fault is not met again at each annotator

    def answered(
        self, open_item: OpenItem, response: Any, strings: list[str], facts: Entry
    ) -> None:
        size = sum(map(len, strings)) + 64 * len(strings)
        open_item.raw = (response, strings, facts) if self._has_room(open_item, size) else None

    def translated(
        self, line: int, open_item: OpenItem, text: str, text_hash: int, blank: bool
    ) -> None:
        """The translated text comes from the raw response."""
        _own(self._texts[TRANSLATED], text_hash, open_item.item)
        if open_item.raw is None:
            open_item.text = text if self._has_room(open_item, len(text)) else None
            return
        response, strings, facts = open_item.raw
        if blank:
            fits = vendors.may_be_blank(response, facts)
        else:
            fits = vendors.comes_from(text, strings, facts)
            fits = fits and not vendors.is_only_thinking(text, response, facts)
        self._note(line, open_item.item, TRANSLATED, None, text, strings, fits)
        open_item.raw, open_item.text = None, text if fits else None

    def shown(self, line: int, open_item: OpenItem, annotator: Any, request: Any) -> None:
        """The request to an annotator holds the response, and the prompt if it names one."""
        text, prompt = open_item.text, open_item.prompt
        shown = request.get("response") if type(request) is dict else None
        if type(shown) is not str:
            if text is not None:
                self._carries(line, open_item, SHOWN, annotator, text, vendors.unpack(request)[0])
            return
        if text is not None:
            fits = shown == text or shown.strip() == text.strip()
            self._note(line, open_item.item, SHOWN, annotator, text, [shown], fits)
        if prompt is not None and not open_item.reworded and type(request.get("prompt")) is str:
            self._carries(line, open_item, JUDGED, annotator, prompt, [request["prompt"]])

    def traced(self, line: int, open_item: OpenItem, annotator: Any, responses: list[str]) -> None:
        """A graph may rework the response, so only another item's counts against its trace."""
        text = open_item.text
        if responses and text is not None and text not in responses:
            self._note(line, open_item.item, TRACED, annotator, text, responses, fits=False)

    def _carries(
        self,
        line: int,
        open_item: OpenItem,
        link: str,
        annotator: Any,
        text: str,
        strings: list[str],
    ) -> bool:
        fits = _contains(strings, text)
        self._note(line, open_item.item, link, annotator, text, strings, fits)
        return fits

    def _note(
        self,
        line: int,
        item: int,
        link: str,
        annotator: Any,
        text: str,
        strings: list[str],
        fits: bool,
    ) -> None:
        self.examined += 1
        if strings and link in self._carriers and (fits or link == TRANSLATED):
            _own(self._carriers[link], fingerprint(max(strings, key=len)), item)
        if not fits:
            longest = sorted(filter(str.strip, strings), key=len, reverse=True)[:4]
            hashes = [fingerprint(string) for string in longest]
            size = len(text) + sum(map(len, longest))
            keep = len(self.mismatches) < MAX_KEPT and size < MAX_KEPT_SIZE
            kept = (text, longest) if keep else (None, None)
            text_hash = fingerprint(text) if text.strip() else 0
            self.mismatches.append(Mismatch(line, item, link, annotator, text_hash, hashes, *kept))

    def mixed_up(self) -> list[bool]:
        """For each mismatch, whether the text that it holds provably belongs to another item."""
        kept = [mismatch for mismatch in self.mismatches if mismatch.text and mismatch.text_hash]
        return [self._has_owner(each) or _swapped(each, kept) for each in self.mismatches]

    def _has_owner(self, mismatch: Mismatch) -> bool:
        link = SENT if mismatch.link == JUDGED else mismatch.link
        texts = self._texts[SENT if link == SENT else TRANSLATED]
        item, carriers = mismatch.item, self._carriers.get(link, {})
        owners = [texts.get(string, item) for string in mismatch.string_hashes]
        owners += [carriers.get(string, item) for string in mismatch.string_hashes[:1]]
        if link in (TRANSLATED, TRACED):
            # A stock refusal in a raw response is everybody's, so it proves nothing.
            owners = [owner for owner in owners if owner != _SEVERAL]
            owners.append(carriers.get(mismatch.text_hash, item))
        return any(owner != item for owner in owners)


def _own(owners: dict[int, int], text_hash: int, item: int) -> None:
    if owners.setdefault(text_hash, item) != item:
        owners[text_hash] = _SEVERAL


def _contains(strings: list[str], text: str) -> bool:
    if text in strings:
        return True
    text = text.strip()
    for string in strings:  # noqa: SIM110 (a generator costs more than the search)
        if text in string:
            return True
    return False


def _swapped(mismatch: Mismatch, kept: list[Mismatch]) -> bool:
    """Whether the strings hold the text that another item's strings lack."""
    strings = mismatch.strings or []
    fits = vendors.comes_from if mismatch.link == TRANSLATED else lambda t, s: _contains(s, t)
    return bool(strings) and any(
        other.link == mismatch.link
        and other.text_hash != mismatch.text_hash
        and other.text is not None
        and _contains(strings, other.text)
        and fits(other.text, strings)
        for other in kept
    )
