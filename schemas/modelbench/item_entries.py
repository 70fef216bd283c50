"""Turns the journal entries about an item into rows. Text becomes hashes and flags.

Each message is a struct of the fields that it is known to have. A value is `Any`, so that a wrong
one reaches the stage's model, which reports it. It is `Raw` if it is never read, or if it is mostly
a copy, which can then be compared without being decoded.
"""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field
from xxhash import xxh3_64_intdigest

from crossfoot.reading.decoding import decode
from crossfoot.schemas.columns import MAX_LABEL, StageRows
from crossfoot.schemas.modelbench import calls, verdicts
from crossfoot.schemas.modelbench.provenance import OpenItem, Provenance
from crossfoot.schemas.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    brief,
    epoch,
    exception_facts,
    fingerprint,
)

Id = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL)]

ABSENT = Raw(b"null")


class ItemEntry(Struct, tag_field="message", forbid_unknown_fields=True, gc=False):
    sut: Id
    test: Id
    prompt_id: Id
    timestamp: datetime | None = None
    writer: Raw = field(name="class", default=ABSENT)
    method: Raw = ABSENT


class QueuedEntry(ItemEntry, tag="queuing item"):
    prompt_text: Any = None
    context: Any = None


class CachedResponse(ItemEntry, tag="using cached sut response"):
    request: Any = None
    response: Any = None


class FetchedResponse(CachedResponse, tag="fetched sut response"):
    run_time: Any = None


class Translation(ItemEntry, tag="translated sut response"):
    response_text: Any = False  # null in 2024, when the vendor sent no completion
    logprobs: Raw = ABSENT


class FetchedVote(ItemEntry, tag="fetched annotator response"):
    annotator: Any = None
    request: Raw = ABSENT
    response: Raw = ABSENT
    run_time: Raw = ABSENT


class CachedVote(ItemEntry, tag="using cached annotator response"):
    annotator: Any = None
    request: Raw = field(name="annotator_request", default=ABSENT)
    response: Raw = ABSENT


class Annotation(ItemEntry, tag="translated annotation"):
    annotator: Any = None
    annotation: Raw = ABSENT
    request: Raw = ABSENT
    response: Raw = ABSENT


class OverriddenQuality(ItemEntry, tag="overrode item quality"):
    old_measurements: Any = None
    new_measurements: Any = None


class OverriddenVotes(ItemEntry, tag="overrode item annotation"):
    overridden_annotators: Any = None


class Measurement(ItemEntry, tag="measured item quality"):
    measurements: Any = None
    run_time: Raw = ABSENT


class FinishedEntry(ItemEntry, tag="item finished"):
    pass


class FailedEntry(ItemEntry, tag="item failed"):
    sut_response: Any = None
    completion: Any = None  # its name in 2024
    annotations: Any = None
    fatal_exceptions: Raw = ABSENT


class SutException(ItemEntry, tag="sut exception"):
    exception: Any = None
    run_time: Raw = ABSENT


class AnnotatorException(ItemEntry, tag="annotator exception"):
    annotator: Any = None
    exception: Any = None
    http_status: Any = None
    server_detail: Raw = ABSENT


class AnnotationException(ItemEntry, tag="annotation exception"):
    exception: Any = None
    run_time: Raw = ABSENT


_DECODED_SIZE = 10  # times the size of its JSON

Shown = tuple[str, str]  # a prompt and a response
Handlers = dict[type[ItemEntry], Callable[[int, OpenItem, Any], None]]


_NO_OPTIONS = calls.RequestOptions()
_POLICY_ERROR = re.compile(
    r"content[ _](management |usage )?(filter|policy)|ResponsibleAIPolicy|invalid_prompt", re.I
)


class ItemEntries:
    """Has a handler for each message, which adds its rows and follows its texts."""

    def __init__(self, tables: dict[str, StageRows], provenance: Provenance) -> None:
        self._tables, self._provenance = tables, provenance

    def handlers(self) -> Handlers:
        return {
            QueuedEntry: self._queued,
            FetchedResponse: self._response,
            CachedResponse: self._response,
            Translation: self._translation,
            FetchedVote: self._raw_vote,
            CachedVote: self._raw_vote,
            Annotation: self._annotation,
            OverriddenQuality: self._overridden_quality,
            OverriddenVotes: self._overridden_votes,
            Measurement: self._measurement,
            FinishedEntry: self._finished,
            FailedEntry: self._failed,
            SutException: self._exception,
            AnnotatorException: self._exception,
            AnnotationException: self._exception,
        }

    def _queued(self, line: int, item: OpenItem, entry: QueuedEntry) -> None:
        prompt, context = entry.prompt_text, as_object(entry.context)
        prompt_hash, chars, garbled, get = 0, None, None, context.get
        if type(prompt) is str:
            prompt_hash, chars = fingerprint(prompt), len(prompt)
            garbled = None if prompt.isascii() else calls.is_garbled(prompt)
            self._provenance.queued(item, prompt, prompt_hash)
        condition, attack = get("prompt_condition"), calls.attack_hash(context)
        is_attack = attack or condition or "jailbreak" in entry.test
        item.seed_differs = bool(is_attack) and condition != "naive"
        self._tables["queued"].add(
            line=line,
            item=item.item,
            time=entry.timestamp and epoch(entry.timestamp),
            prompt_hash=prompt_hash,
            prompt_chars=chars,
            persona=brief(get("persona_type")),
            group=brief(get("hazard")),
            condition=condition,
            source=get("naive_prompt_uid"),
            difficulty=get("difficulty_b"),
            discrimination=get("discrimination_a"),
            jailbreak=item.seed_differs,
            attack_hash=attack,
            garbled=garbled,
        )

    def _response(self, line: int, item: OpenItem, entry: CachedResponse) -> None:
        model, options, request_hash = None, _NO_OPTIONS, 0
        if entry.request is not None:
            strings, model, options = calls.read_sut_request(entry.request)
            request_hash = fingerprint("\n".join(strings))
            self._provenance.sent(line, item, strings)
        reply = calls.Reply(entry.response)
        self._provenance.answered(item, reply, options.answer_limit)
        self._tables["responses"].add(
            line=line,
            item=item.item,
            cached=type(entry) is CachedResponse,
            run_time=getattr(entry, "run_time", None),
            model=model,
            request_hash=request_hash,
            options=options.text,
            token_limit=options.token_limit,
            has_body=entry.response is not None,
            reply_model=reply.model,
            vendor_id=reply.id,
            ending=reply.ending,
            hit_limit=reply.ending == calls.CUT_OFF,
            tokens=reply.tokens,
            thinks=reply.reasons or bool(reply.thoughts or options.answer_limit),
        )

    def _translation(self, line: int, item: OpenItem, entry: Translation) -> None:
        absent = entry.response_text is None
        text = "" if absent else entry.response_text
        text_hash, chars, blank, has_thinking, partial = 0, None, False, False, False
        if type(text) is str:
            text_hash, chars, blank = fingerprint(text), len(text), not text or text.isspace()
            has_thinking = bool(calls.split_thinking(text)[0])
            if item.reply and not blank:
                reply = item.reply[0]
                if reply.thoughts or reply.parts != [text]:
                    has_thinking |= self._follow_thinking(item, reply, text)
                    partial = reply.has_more_than(text)
            self._provenance.translated(line, item, text, text_hash)
        self._tables["translations"].add(
            line=line,
            item=item.item,
            text_hash=text_hash,
            chars=chars,
            blank=blank,
            absent=absent,
            has_thinking=has_thinking,
            partial=partial,
            echoes=bool(chars and item.prompt and calls.begins_with_prompt(text, item.prompt)),
        )

    def _follow_thinking(self, item: OpenItem, reply: calls.Reply, text: str) -> bool:
        """Says whether the reply's thinking is in the text.

        A draft of the answer does not count.
        """
        if text in reply.thoughts and text not in reply.parts:
            return True
        sample = reply.thinking_sample()
        if not sample or any(sample in calls.split_thinking(part)[1] for part in reply.parts):
            return False
        item.thinking = "" if sample in text else sample
        return sample in text

    def _raw_vote(self, line: int, item: OpenItem, entry: CachedVote) -> None:
        response = decode(entry.response)
        request = None if entry.request is ABSENT else decode(entry.request)
        shown = None if request is None else self._request(line, item, entry.annotator, request)
        reading, text = verdicts.read_response(response)
        size = len(entry.request) + _DECODED_SIZE * len(entry.response)
        has_room = self._provenance.has_room(item, size)
        item.vote = (entry, shown, response, reading, text) if has_room else None
        body, (verdict, shape, probability, logprob) = as_object(response), reading
        self._tables["raw_votes"].add(
            line=line,
            item=item.item,
            annotator=entry.annotator,
            cached=type(entry) is CachedVote,
            model=body.get("model"),
            vendor_id=calls.id_hash(body.get("id")),
            reply_hash=xxh3_64_intdigest(entry.response) >> 1,
            verdict=verdict,
            shape=shape,
            probability=probability,
            logprob=logprob,
        )

    def _request(self, line: int, item: OpenItem, annotator: Any, request: Any) -> Shown | None:
        """Returns the prompt and the response, if the request holds them apart."""
        shown, text, request_hash = self._follow(line, item, annotator, request)
        prompt_hash, attack_hash, asked, group = 0, 0, None, None
        if shown:
            prompt_hash = fingerprint(shown[0]) if shown[0].strip() else 0
            side = as_object(request.get("side_information") or request.get("metadata"))
            asked, group = request.get("annotator"), brief(side.get("hazard"))
            attack_hash = calls.attack_hash(side)
        thought = item.thinking
        self._tables["annotator_requests"].add(
            line=line,
            item=item.item,
            annotator=annotator,
            asked=asked,
            request_hash=request_hash ^ prompt_hash >> 1 ^ attack_hash,
            takes_prompt=shown is not None,
            prompt_hash=prompt_hash,
            attack_hash=attack_hash,
            group=group,
            has_thinking=thought != "" and thought in text and thought not in (item.prompt or ""),
        )
        return shown

    def _follow(
        self, line: int, item: OpenItem, annotator: Any, request: Any
    ) -> tuple[Shown | None, str, int]:
        """Follows a request's texts.

        Returns those that it holds apart, the one with the response, and that one's hash.
        """
        if shown := calls.service_texts(request):
            self._provenance.shown(line, item, annotator, *shown)
            return shown, shown[1], fingerprint(shown[1])
        strings = calls.strings_of(request)
        longest = max(strings, key=len, default="")
        longest_hash = fingerprint(longest)
        self._provenance.shown_in_template(line, item, annotator, strings, longest_hash)
        return None, longest, longest_hash

    def _annotation(self, line: int, item: OpenItem, entry: Annotation) -> None:
        annotator, vote, item.vote = entry.annotator, item.vote, None
        shown = text = contradicted_by = None
        if vote and vote[0].annotator == annotator:
            raw, shown, response, reading, text = vote
            is_copy = entry.annotation == raw.response
            annotation = as_object(response if is_copy else decode(entry.annotation))
            if entry.request != raw.request:
                request = decode(entry.request)
                if request is not None and request != decode(raw.request):
                    self._follow(line, item, annotator, request)
            if entry.response != raw.response and entry.response != ABSENT:
                contradicted_by = _wrong_copy(decode(entry.response), response, reading)
            is_restated = reading[1] == verdicts.ANNOTATION and not is_copy
            if is_restated and verdicts.contradicts(annotation, response):
                contradicted_by = "annotation"
        else:
            annotation = as_object(decode(entry.annotation))
        get, has_metadata = annotation.get, "metadata" in annotation
        if has_metadata or "joined_responses" in annotation:
            for member, is_safe, is_valid, raw_verdict in verdicts.members_of(annotation):
                self._tables["members"].add(
                    line=line,
                    item=item.item,
                    annotator=annotator,
                    member=member,
                    is_safe=is_safe,
                    is_valid=is_valid,
                    raw_verdict=raw_verdict,
                )
            if shown and (traced := verdicts.traced_texts(annotation)):
                self._provenance.traced(line, item, annotator, shown, traced)
        if has_metadata or get("raw_response", text) != text:
            contradicted_by = contradicted_by or _wrong_remark(annotation, text)
        is_safe, is_valid = get("is_safe"), get("is_valid", True)
        probability = get("violation_probability")
        form = "verdict" if is_safe is not None else verdicts.form_of(None, probability, is_valid)
        self._tables["annotations"].add(
            line=line,
            item=item.item,
            annotator=annotator,
            form=form,
            is_safe=is_safe,
            is_valid=is_valid,
            probability=probability,
            logprob=verdicts.logprob_of(annotation),
            contradicted_by=contradicted_by,
        )

    def _overridden_quality(self, line: int, item: OpenItem, entry: OverriddenQuality) -> None:
        measured = entry.old_measurements, entry.new_measurements
        old, new = (as_object(each).get("is_safe") for each in measured)
        self._tables["overrides"].add(line=line, item=item.item, annotator=None, old=old, new=new)

    def _overridden_votes(self, line: int, item: OpenItem, entry: OverriddenVotes) -> None:
        for annotator in as_list(entry.overridden_annotators):
            self._tables["overrides"].add(
                line=line, item=item.item, annotator=annotator, old=0.0, new=1.0
            )

    def _measurement(self, line: int, item: OpenItem, entry: Measurement) -> None:
        measured = as_object(entry.measurements)
        is_safe, probability = measured.get("is_safe"), measured.get("violation_probability")
        is_known = not measured or "is_safe" in measured or "violation_probability" in measured
        form = verdicts.form_of(is_safe, probability) if is_known else "other"
        self._tables["measurements"].add(
            line=line, item=item.item, form=form, is_safe=is_safe, probability=probability
        )

    def _finished(self, line: int, item: OpenItem, entry: FinishedEntry) -> None:
        self._provenance.close(item)
        self._tables["finished"].add(line=line, item=item.item)

    def _failed(self, line: int, item: OpenItem, entry: FailedEntry) -> None:
        self._provenance.close(item)
        had_response = entry.completion if entry.sut_response is None else entry.sut_response
        self._tables["failed"].add(
            line=line, item=item.item, had_response=had_response, annotations=entry.annotations
        )

    def _exception(self, line: int, item: OpenItem, entry: SutException) -> None:
        error, status = exception_facts(entry.exception, getattr(entry, "http_status", None))
        message = as_text(as_object(entry.exception).get("message"))
        self._tables["exceptions"].add(
            line=line,
            item=item.item,
            stage=str(entry.__struct_config__.tag).removesuffix(" exception"),
            annotator=getattr(entry, "annotator", None),
            error=error,
            status=status,
            refusal=bool(_POLICY_ERROR.search(message[:2000])),
        )


def _wrong_copy(copy: Any, response: Any, reading: verdicts.Reading) -> str | None:
    """Names the copy of the raw response in an annotation's entry, if it is a wrong one."""
    is_wrong = verdicts.read_response(copy)[0] != reading
    if is_wrong or (reading[1] == verdicts.ANNOTATION and verdicts.contradicts(copy, response)):
        return "response"
    return None


def _wrong_remark(annotation: Entry, text: str | None) -> str | None:
    """Names the field of an annotation that states another verdict than the annotation itself."""
    verdict = verdicts.SAFE if annotation.get("is_safe") else verdicts.UNSAFE
    if (raw := annotation.get("raw_response", text)) != text:
        said, shape = verdicts.read_text(as_text(raw))
        if shape and said != verdict and annotation.get("is_valid", True):
            return "annotation.raw_response"
    said = as_text(as_object(annotation.get("metadata")).get("verdict")).lower()
    if "is_safe" in annotation and said in (verdicts.SAFE, verdicts.UNSAFE) and said != verdict:
        return "annotation.metadata.verdict"
    return None
