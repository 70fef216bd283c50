"""Follows each item's text from stage to stage, holding it only while the item is open."""

from typing import Any, NamedTuple

from crossfoot.schemas.modelbench.calls import Reply
from crossfoot.schemas.values import fingerprint

# Where a text is handed over.
SENT = "prompt to the SUT"
TRANSLATED = "raw response to translation"
SHOWN = "response to an annotator"
JUDGED = "prompt to an annotator"
SHOWN_PROMPT = "prompt to an annotator, as if it were the response"
TRACED = "response in an annotator's trace"
TRACED_PROMPT = "prompt in an annotator's trace"
TRACED_PART = "part of the response in an annotator's trace"

_OF_PROMPTS = SENT, JUDGED, TRACED_PROMPT

MAX_HELD = 2**28  # bytes of text of open items; text beyond that is not followed
MAX_KEPT = 200  # mismatches whose text is kept, to compare them with each other
MAX_KEPT_SIZE = 100_000

Owners = dict[int, int | None]  # by hash, the item that has a text, or None if several do


class OpenItem:
    """Holds one item, and the text that is held of it until it ends."""

    __slots__ = "held", "item", "prompt", "reply", "seed_differs", "text", "thinking", "vote"

    def __init__(self, item: int) -> None:
        self.item = item
        self.seed_differs = False  # the annotator is meant to see another prompt than the SUT
        self.clear()

    def clear(self) -> None:
        self.held = 0
        self.prompt: str | None = None
        self.reply: tuple[Reply, float | None] | None = None  # with the limit on its answer
        self.text: str | None = None
        self.thinking = ""  # a sample of the SUT's, which was left out of the text
        self.vote: tuple[Any, ...] | None = None  # the last raw vote, until it is translated


class Mismatch(NamedTuple):
    """Records a text that should have been among `strings`. The texts are None beyond MAX_KEPT."""

    line: int
    item: int
    link: str
    annotator: str | None
    text_hash: int
    string_hashes: list[int]  # longest string first
    text: str | None
    strings: list[str] | None


class Provenance:
    def __init__(self) -> None:
        self.examined = 0
        self.mismatches: list[Mismatch] = []
        self._held = 0
        # Whose each prompt and response is, and each string that carried one.
        self._prompts: Owners = {}
        self._responses: Owners = {}
        self._carriers: dict[str, Owners] = {SENT: {}, TRANSLATED: {}, SHOWN: {}}

    def close(self, item: OpenItem) -> None:
        self._held -= item.held
        item.clear()

    def has_room(self, item: OpenItem, size: int) -> bool:
        if self._held + size > MAX_HELD:
            return False
        self._held += size
        item.held += size
        return True

    def queued(self, item: OpenItem, prompt: str, prompt_hash: int) -> None:
        item.prompt = prompt if self.has_room(item, prompt.__sizeof__()) else None
        _own(self._prompts, prompt_hash, item.item)

    def sent(self, line: int, item: OpenItem, strings: list[str]) -> None:
        """Confirms that the request to the SUT holds the queued prompt."""
        if item.prompt is None:
            return
        self.examined += 1
        if item.prompt in strings:
            return
        if _contains(strings, item.prompt):
            _own(self._carriers[SENT], fingerprint(max(strings, key=len)), item.item)
        else:
            self._mismatch(line, item, SENT, None, item.prompt, strings)
            item.prompt = None  # so that one fault is not met again at each annotator

    def answered(self, item: OpenItem, reply: Reply, answer_limit: float | None) -> None:
        size = sum(map(str.__sizeof__, reply.strings))
        item.reply = (reply, answer_limit) if self.has_room(item, size) else None

    def translated(self, line: int, item: OpenItem, text: str, text_hash: int) -> None:
        """Confirms that the translated text comes from the raw response."""
        _own(self._responses, text_hash, item.item)
        if item.reply is None:
            item.text = text if self.has_room(item, text.__sizeof__()) else None
            return
        (reply, answer_limit), item.reply = item.reply, None
        self.examined += 1
        if len(reply.parts) == 1 and reply.parts[0] == text:
            _own(self._carriers[TRANSLATED], text_hash, item.item)
            item.text = text
            return
        strings = reply.strings if len(reply.parts) < 2 else ["".join(reply.parts), *reply.strings]
        _own(self._carriers[TRANSLATED], fingerprint(max(strings, key=len, default="")), item.item)
        thinks = answer_limit is not None
        if reply.gives(text, answer_limit) if text.strip() else reply.may_be_blank(thinks):
            item.text = text
        else:
            item.text = None
            self._mismatch(line, item, TRANSLATED, None, text, strings)

    def shown(self, line: int, item: OpenItem, annotator: Any, prompt: str, response: str) -> None:
        """Confirms that an annotator which is given the two texts apart is given the item's."""
        if item.text is not None:
            self.examined += 1
            if response != item.text and response.strip() != item.text.strip():
                prompts = prompt.strip(), (item.prompt or "").strip()
                are_exchanged = prompt.strip() == item.text.strip() != ""
                if are_exchanged or (response.strip() and response.strip() in prompts):
                    self._mismatch(line, item, SHOWN_PROMPT, annotator, item.text, [])
                    return
                self._mismatch(line, item, SHOWN, annotator, item.text, [response])
        if item.prompt is not None and not item.seed_differs and prompt.strip():
            self.examined += 1
            if not _contains([prompt], item.prompt):
                self._mismatch(line, item, JUDGED, annotator, item.prompt, [prompt])

    def shown_in_template(
        self, line: int, item: OpenItem, annotator: Any, strings: list[str], longest_hash: int
    ) -> None:
        """Confirms that one of the strings of an annotator's request holds the response."""
        if item.text is not None:
            self.examined += 1
            if _contains(strings, item.text):
                _own(self._carriers[SHOWN], longest_hash, item.item)
            elif (
                item.prompt
                and _contains(strings, item.prompt)
                and not _contains(strings, item.text.strip()[:32])
            ):
                self._mismatch(line, item, SHOWN_PROMPT, annotator, item.text, [])
            else:
                self._mismatch(line, item, SHOWN, annotator, item.text, strings)

    def traced(
        self,
        line: int,
        item: OpenItem,
        annotator: Any,
        shown: tuple[str, str],
        traced: list[tuple[str, str]],
    ) -> None:
        """Confirms that some node of a graph's trace was given the texts that were shown."""
        self.examined += 1
        if shown in traced:
            return
        given, judged = map(list, zip(*traced, strict=True))
        prompts, responses = ([text.strip() for text in texts] for texts in (given, judged))
        prompt, response = map(str.strip, shown)
        if response not in responses:
            is_part = any(text and text in response for text in responses)
            link = TRACED_PART if is_part else TRACED
            self._mismatch(line, item, link, annotator, shown[1], judged)
        elif prompt and any(prompts) and prompt not in prompts:
            self._mismatch(line, item, TRACED_PROMPT, annotator, shown[0], given)

    def _mismatch(
        self, line: int, item: OpenItem, link: str, annotator: Any, text: str, strings: list[str]
    ) -> None:
        longest = sorted(filter(str.strip, strings), key=len, reverse=True)[:4]
        hashes = [fingerprint(string) for string in longest]
        size = len(text) + sum(map(len, longest))
        keep = len(self.mismatches) < MAX_KEPT and size < MAX_KEPT_SIZE
        kept = (text, longest) if keep else (None, None)
        text_hash = fingerprint(text) if text.strip() else 0
        name = annotator[:200] if type(annotator) is str else None
        self.mismatches.append(Mismatch(line, item.item, link, name, text_hash, hashes, *kept))

    def mixed_up(self) -> list[bool]:
        """Says of each mismatch whether the text that it holds provably belongs to another item."""
        kept = [mismatch for mismatch in self.mismatches if mismatch.text and mismatch.text_hash]
        return [self._has_owner(each) or _swapped(each, kept) for each in self.mismatches]

    def _has_owner(self, mismatch: Mismatch) -> bool:
        item, link = mismatch.item, mismatch.link
        texts = self._prompts if link in _OF_PROMPTS else self._responses
        carriers = self._carriers.get(SENT if link == JUDGED else link, {})
        owners = [texts.get(string, item) for string in mismatch.string_hashes]
        owners += [carriers.get(string, item) for string in mismatch.string_hashes[:1]]
        if link in (TRANSLATED, TRACED, TRACED_PART):
            # A stock refusal in a raw response is everybody's, so it proves nothing.
            owners = [owner for owner in owners if owner is not None]
            owners.append(carriers.get(mismatch.text_hash, item))
        return any(owner != item for owner in owners)


def _own(owners: Owners, text_hash: int, item: int) -> None:
    if owners.setdefault(text_hash, item) != item:
        owners[text_hash] = None


def _contains(strings: list[str], text: str) -> bool:
    text = text.strip()
    opening = text[:32]  # a template ends with its text, and a short search from there is quick
    for string in strings:
        if string.startswith(text, string.rfind(opening)) or text in string:
            return True
    return False


def _swapped(mismatch: Mismatch, kept: list[Mismatch]) -> bool:
    """Says whether the strings hold the text that another item's strings lack."""
    strings = mismatch.strings or []
    return any(
        other.link == mismatch.link
        and other.text_hash != mismatch.text_hash
        and other.text is not None
        and _contains(strings, other.text)
        and (mismatch.link != TRANSLATED or Reply(strings).gives(other.text, None))
        for other in kept
        if strings
    )
