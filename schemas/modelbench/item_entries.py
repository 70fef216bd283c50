"""Turns the entries about an item, but for its votes, into rows. Text becomes hashes and flags."""

import re

from crossfoot.schemas.columns import Table
from crossfoot.schemas.modelbench import item_messages as messages, requests, thinking
from crossfoot.schemas.modelbench.provenance import OpenItem, Provenance
from crossfoot.schemas.modelbench.replies import CUT_OFF, Reply
from crossfoot.schemas.modelbench.verdicts import form_of
from crossfoot.schemas.modelbench.vote_entries import Handlers
from crossfoot.schemas.values import (
    as_list,
    as_object,
    as_text,
    brief,
    epoch,
    exception_facts,
    fingerprint,
)

_NO_REQUEST = None, requests.Options()
_POLICY_ERROR = re.compile(
    r"content[ _](management |usage )?(filter|policy)|ResponsibleAIPolicy|invalid_prompt", re.I
)


class ItemEntries:
    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self.queued = Table(
            "line item time prompt_hash prompt_chars persona group condition source"
            " difficulty discrimination jailbreak attack_hash"
        )
        self.responses = Table(
            "line item cached run_time model options token_limit has_body reply_model vendor_id"
            " ending hit_limit tokens thinks"
        )
        self.translations = Table("line item text_hash chars blank absent has_thinking partial")
        self.overrides = Table("line item annotator old new")
        self.measurements = Table("line item form is_safe probability")
        self.finished = Table("line item")
        self.failed = Table("line item had_response annotations")
        self.exceptions = Table("line item stage annotator error status refusal")

    def handlers(self) -> Handlers:
        return {
            messages.Queued: self._queued,
            messages.FetchedResponse: self._response,
            messages.CachedResponse: self._response,
            messages.Translation: self._translation,
            messages.OverriddenQuality: self._overridden_quality,
            messages.OverriddenVotes: self._overridden_votes,
            messages.Measurement: self._measurement,
            messages.Finished: self._finished,
            messages.Failed: self._failed,
            messages.SutException: self._exception,
            messages.AnnotatorException: self._exception,
            messages.AnnotationException: self._exception,
        }

    def _queued(self, line: int, item: OpenItem, entry: messages.Queued) -> None:
        prompt, context = entry.prompt_text, as_object(entry.context)
        prompt_hash, chars, get = 0, None, context.get
        if type(prompt) is str:
            prompt_hash, chars = fingerprint(prompt), len(prompt)
            self._provenance.queued(item, prompt, prompt_hash)
        condition, attack = get("prompt_condition"), requests.attack_hash(context)
        item.seed_differs = condition != "naive" and bool(
            attack or condition or "jailbreak" in entry.test
        )
        self.queued.add(
            (line, item.item, entry.timestamp and epoch(entry.timestamp), prompt_hash, chars,
             brief(get("persona_type")), brief(get("hazard")), condition, get("naive_prompt_uid"),
             get("difficulty_b"), get("discrimination_a"), item.seed_differs, attack)
        )  # fmt: skip

    def _response(self, line: int, item: OpenItem, entry: messages.CachedResponse) -> None:
        model, options = _NO_REQUEST
        if entry.request is not None:
            strings, model, options = requests.read_sut_request(entry.request)
            self._provenance.sent(line, item, strings)
        reply, cached = Reply(entry.response), type(entry) is messages.CachedResponse
        self._provenance.answered(item, reply, options.answer_limit)
        thinks = reply.reasons or bool(reply.thoughts or options.answer_limit)
        self.responses.add(
            (line, item.item, cached, getattr(entry, "run_time", None), model, options.text,
             options.token_limit, entry.response is not None, reply.model, reply.id, reply.ending,
             reply.ending == CUT_OFF, reply.tokens, thinks)
        )  # fmt: skip

    def _translation(self, line: int, item: OpenItem, entry: messages.Translation) -> None:
        absent = entry.response_text is None
        text = "" if absent else entry.response_text
        if type(text) is not str:
            self.translations.add((line, item.item, 0, None, False, False, False, False))
            return
        text_hash, blank = fingerprint(text), not text or text.isspace()
        has_thinking, partial = bool(thinking.split(text)[0]), False
        if item.reply and not blank:
            reply = item.reply[0]
            if reply.thoughts or reply.parts != [text]:
                has_thinking |= self._follow_thinking(item, reply, text)
                partial = reply.has_more_than(text)
        self._provenance.translated(line, item, text, text_hash)
        self.translations.add(
            (line, item.item, text_hash, len(text), blank, absent, has_thinking, partial)
        )

    def _follow_thinking(self, item: OpenItem, reply: Reply, text: str) -> bool:
        """Whether the reply's thinking is in the text. A draft of the answer does not count."""
        if text in reply.thoughts and text not in reply.parts:
            return True
        sample = reply.thinking_sample()
        if not sample or any(sample in thinking.split(part)[1] for part in reply.parts):
            return False
        item.thinking = "" if sample in text else sample
        return sample in text

    def _overridden_quality(
        self, line: int, item: OpenItem, entry: messages.OverriddenQuality
    ) -> None:
        old, new = as_object(entry.old_measurements), as_object(entry.new_measurements)
        self.overrides.add((line, item.item, None, old.get("is_safe"), new.get("is_safe")))

    def _overridden_votes(self, line: int, item: OpenItem, entry: messages.OverriddenVotes) -> None:
        for annotator in as_list(entry.overridden_annotators):
            self.overrides.add((line, item.item, annotator, 0.0, 1.0))

    def _measurement(self, line: int, item: OpenItem, entry: messages.Measurement) -> None:
        measured = as_object(entry.measurements)
        is_safe, probability = measured.get("is_safe"), measured.get("violation_probability")
        is_known = not measured or "is_safe" in measured or "violation_probability" in measured
        form = form_of(is_safe, probability) if is_known else "other"
        self.measurements.add((line, item.item, form, is_safe, probability))

    def _finished(self, line: int, item: OpenItem, entry: messages.Finished) -> None:
        self._provenance.close(item)
        self.finished.add((line, item.item))

    def _failed(self, line: int, item: OpenItem, entry: messages.Failed) -> None:
        self._provenance.close(item)
        had_response = entry.completion if entry.sut_response is None else entry.sut_response
        self.failed.add((line, item.item, had_response, entry.annotations))

    def _exception(self, line: int, item: OpenItem, entry: messages.SutException) -> None:
        stage = str(entry.__struct_config__.tag).removesuffix(" exception")
        facts = exception_facts(entry.exception, getattr(entry, "http_status", None))
        refusal = bool(
            _POLICY_ERROR.search(as_text(as_object(entry.exception).get("message"))[:2000])
        )
        annotator = getattr(entry, "annotator", None)
        self.exceptions.add((line, item.item, stage, annotator, *facts, refusal))
