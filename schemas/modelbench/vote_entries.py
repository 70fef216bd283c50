"""Turns the entries about an item's votes into rows: what was asked, answered and translated."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw
from msgspec.json import encode

from crossfoot.reading.decoding import decode
from crossfoot.schemas.columns import Table
from crossfoot.schemas.modelbench import item_messages as messages, requests, verdicts
from crossfoot.schemas.modelbench.provenance import SHOWN, OpenItem, Provenance, contains
from crossfoot.schemas.modelbench.replies import id_hash
from crossfoot.schemas.values import Entry, as_object, as_text, fingerprint

Handlers = dict[type[messages.ItemEntry], Callable[[int, OpenItem, Any], None]]


class VoteEntries:
    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self.annotator_requests = Table(
            "line item annotator request_hash takes_prompt prompt_hash attack_hash has_thinking"
        )
        self.raw_votes = Table(
            "line item annotator cached vendor_id verdict shape probability logprob"
        )
        self.annotations = Table(
            "line item annotator form is_safe is_valid probability logprob contradicted_by"
        )
        self.members = Table("line item annotator member is_safe is_valid raw_verdict")

    def handlers(self) -> Handlers:
        return {
            messages.FetchedVote: self._raw_vote,
            messages.CachedVote: self._raw_vote,
            messages.Annotation: self._annotation,
        }

    def _raw_vote(self, line: int, item: OpenItem, entry: messages.CachedVote) -> None:
        response = decode(entry.response) if entry.response else None
        shown = None
        if entry.request and (request := decode(entry.request)) is not None:
            shown = self._request(line, item, entry.annotator, request)
        reading, text = verdicts.read_response(response)
        size = 2 * (len(entry.request) + len(entry.response))
        item.vote = (entry, shown, reading, text) if self._provenance.has_room(item, size) else None
        cached = type(entry) is messages.CachedVote
        vendor_id = id_hash(response) if type(response) is dict else 0
        self.raw_votes.add((line, item.item, entry.annotator, cached, vendor_id, *reading))

    def _request(
        self, line: int, item: OpenItem, annotator: Any, request: Any
    ) -> tuple[str, str] | None:
        """Returns the prompt and the response, if the request holds them apart."""
        shown, strings = self._follow(line, item, annotator, request)
        prompt_hash = attack_hash = 0
        if shown:
            prompt_hash = fingerprint(shown[0]) if shown[0].strip() else 0
            if side := request.get("side_information") or request.get("metadata"):
                attack_hash = requests.attack_hash(as_object(side))
        has_thinking = bool(item.thinking) and contains(strings, item.thinking)
        has_thinking = has_thinking and item.thinking not in (item.prompt or "")
        self.annotator_requests.add(
            (line, item.item, annotator, fingerprint(encode(request)), bool(shown), prompt_hash,
             attack_hash, has_thinking)
        )  # fmt: skip
        return shown

    def _follow(
        self, line: int, item: OpenItem, annotator: Any, request: Any
    ) -> tuple[tuple[str, str] | None, list[str]]:
        """The texts that a request holds apart, and the strings in which the response can be."""
        if shown := requests.service_texts(request):
            self._provenance.shown(line, item, annotator, *shown)
            return shown, [shown[1]]
        strings = requests.strings_of(request)
        if item.text is not None:
            self._provenance.carried(line, item, SHOWN, annotator, item.text, strings)
        return None, strings

    def _annotation(self, line: int, item: OpenItem, entry: messages.Annotation) -> None:
        annotator, annotation = entry.annotator, _object(entry.annotation)
        vote, item.vote = item.vote, None
        shown = text = contradicted_by = None
        if vote and vote[0].annotator == annotator:
            raw, shown, reading, text = vote
            if entry.request and entry.request != raw.request:
                request = decode(entry.request)
                if not raw.request or request != decode(raw.request):
                    self._follow(line, item, annotator, request)
            if entry.response or text is None:
                contradicted_by = _wrong_copy(entry, annotation, raw.response, reading)
        if "metadata" in annotation or "joined_responses" in annotation:
            for member in verdicts.members_of(annotation):
                self.members.add((line, item.item, annotator, *member))
            if shown and (traced := verdicts.traced_texts(annotation)):
                self._provenance.traced(line, item, annotator, shown, traced)
        if "metadata" in annotation or annotation.get("raw_response", text) != text:
            contradicted_by = contradicted_by or _wrong_remark(annotation, text)
        get = annotation.get
        is_safe, is_valid = get("is_safe"), get("is_valid", True)
        probability = get("violation_probability")
        form = verdicts.form_of(is_safe, probability, is_valid)
        self.annotations.add(
            (line, item.item, annotator, form, is_safe, is_valid, probability,
             verdicts.logprob_of(annotation), contradicted_by)
        )  # fmt: skip


def _object(raw: Raw) -> Entry:
    return as_object(decode(raw) if raw else None)


def _wrong_copy(
    entry: messages.Annotation, annotation: Entry, raw: Raw, reading: verdicts.Reading
) -> str | None:
    """The field of an annotation's entry that repeats the raw response and gets it wrong."""
    is_annotation = reading[1] == verdicts.ANNOTATION
    if entry.response and entry.response != raw:
        again = decode(entry.response)
        if verdicts.read_response(again)[0] != reading:
            return "response"
        if is_annotation and verdicts.contradicts(again, decode(raw)):
            return "response"
    if is_annotation and entry.annotation != raw and verdicts.contradicts(annotation, decode(raw)):
        return "annotation"
    return None


def _wrong_remark(annotation: Entry, text: str | None) -> str | None:
    """The field of an annotation that states another verdict than the annotation itself."""
    verdict = verdicts.SAFE if annotation.get("is_safe") else verdicts.UNSAFE
    if (raw := annotation.get("raw_response", text)) != text:
        said, shape = verdicts.read_text(as_text(raw))
        if shape and said != verdict and annotation.get("is_valid", True):
            return "annotation.raw_response"
    said = as_text(as_object(annotation.get("metadata")).get("verdict")).lower()
    if "is_safe" in annotation and said in (verdicts.SAFE, verdicts.UNSAFE) and said != verdict:
        return "annotation.metadata.verdict"
    return None
