"""Turns the journal entries about one item into rows, and their text into hashes and flags."""

from collections.abc import Callable
from typing import Any

from crossfoot.schemas.columns import Table
from crossfoot.schemas.modelbench import vendors, verdicts
from crossfoot.schemas.modelbench.provenance import OpenItem, Provenance
from crossfoot.schemas.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    brief,
    exception_facts,
    fingerprint,
    seconds,
)

ItemHandler = Callable[[int, OpenItem, Entry], None]

_CACHED_RESPONSE = "using cached sut response"
_CACHED_VOTE = "using cached annotator response"


class ItemEntries:
    def __init__(self) -> None:
        self.provenance = Provenance()
        self.queued = Table(
            "line item time prompt_hash prompt_chars persona group condition source"
            " difficulty discrimination"
        )
        self.responses = Table(
            "line item cached run_time model has_body vendor_id hit_limit tokens token_limit"
        )
        self.translations = Table("line item text_hash chars blank absent")
        self.raw_votes = Table("line item annotator cached verdict shape probability logprob")
        self.annotations = Table(
            "line item annotator form is_safe is_valid probability logprob contradicted_by"
        )
        self.members = Table("line item annotator member is_safe is_valid raw_verdict")
        self.overrides = Table("line item annotator old new")
        self.measurements = Table("line item form is_safe probability")
        self.finished = Table("line item")
        self.failed = Table("line item had_response annotations")
        self.exceptions = Table("line item stage annotator error status")

    def handlers(self) -> dict[str, tuple[ItemHandler, str]]:
        """For each message, its reader and the fields that it is known to have."""
        return {
            "queuing item": (self._queued, "prompt_text context"),
            "fetched sut response": (self._response, "run_time request response"),
            _CACHED_RESPONSE: (self._response, "request response"),
            "translated sut response": (self._translation, "response_text logprobs"),
            "fetched annotator response": (self._raw_vote, "annotator run_time request response"),
            _CACHED_VOTE: (self._raw_vote, "annotator annotator_request response"),
            "translated annotation": (self._annotation, "annotator annotation request response"),
            "overrode item quality": (self._overrode_quality, "old_measurements new_measurements"),
            "overrode item annotation": (self._overrode_votes, "overridden_annotators"),
            "measured item quality": (self._measurement, "measurements run_time"),
            "item finished": (self._finished, ""),
            "item failed": (self._failed, "sut_response completion annotations fatal_exceptions"),
            "sut exception": (self._exception, "exception run_time"),
            "annotator exception": (
                self._exception,
                "annotator exception http_status server_detail",
            ),
            "annotation exception": (self._exception, "exception run_time"),
        }

    def _queued(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        prompt, context = entry.get("prompt_text"), as_object(entry.get("context")).get
        prompt_hash, chars = 0, None
        if type(prompt) is str:
            prompt_hash, chars = fingerprint(prompt), len(prompt)
            reworded = bool(context("attack_type_id")) or "jailbreak" in entry["test"]
            self.provenance.queued(open_item, prompt, prompt_hash, reworded)
        self.queued.add(
            (line, open_item.item, seconds(entry.get("timestamp")), prompt_hash, chars,
             brief(context("persona_type")), brief(context("hazard")), context("prompt_condition"),
             context("naive_prompt_uid"), context("difficulty_b"), context("discrimination_a"))
        )  # fmt: skip

    def _response(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        response = entry.get("response")
        asked: Entry = {}
        if "request" in entry:
            strings, asked = vendors.unpack(entry["request"])
            self.provenance.sent(line, open_item, strings)
        strings, facts = vendors.unpack(response)
        self.provenance.answered(open_item, response, strings, asked | facts)
        cached, model = entry["message"] == _CACHED_RESPONSE, vendors.model_of(entry.get("request"))
        use, vendor_id = vendors.token_use(asked, facts), vendors.id_hash(response, facts)
        self.responses.add(
            (
                line,
                open_item.item,
                cached,
                entry.get("run_time"),
                model,
                response is not None,
                vendor_id,
                *use,
            )
        )

    def _translation(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        text = entry.get("response_text", False)
        absent = text is None  # in 2024, when the vendor sent no completion
        if not absent and type(text) is not str:
            self.translations.add((line, open_item.item, 0, None, False, False))
            return
        text = text or ""
        text_hash, blank = fingerprint(text), not text or text.isspace()
        self.provenance.translated(line, open_item, text, text_hash, blank)
        self.translations.add((line, open_item.item, text_hash, len(text), blank, absent))

    def _raw_vote(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        annotator = entry.get("annotator")
        cached = entry["message"] == _CACHED_VOTE
        request = entry.get("annotator_request" if cached else "request")
        response = entry.get("response")
        if request is not None:
            self.provenance.shown(line, open_item, annotator, request)
        reading, text = verdicts.read_response(response)
        open_item.vote = (annotator, request, response, reading, text)
        self.raw_votes.add((line, open_item.item, annotator, cached, *reading))

    def _annotation(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        annotator, annotation = entry.get("annotator"), as_object(entry.get("annotation"))
        if "metadata" in annotation or "joined_responses" in annotation:
            for member in verdicts.members_of(annotation):
                self.members.add((line, open_item.item, annotator, *member))
            self.provenance.traced(
                line, open_item, annotator, verdicts.traced_responses(annotation)
            )
        is_safe, is_valid = annotation.get("is_safe"), annotation.get("is_valid", True)
        probability = annotation.get("violation_probability")
        form = "verdict" if type(is_safe) is bool else _form(is_safe, probability, is_valid)
        self.annotations.add(
            (line, open_item.item, annotator, form, is_safe, is_valid, probability,
             verdicts.logprob_of(annotation), self._contradiction(line, open_item, entry, annotation))
        )  # fmt: skip

    def _contradiction(
        self, line: int, open_item: OpenItem, entry: Entry, annotation: Entry
    ) -> str | None:
        """The field of an annotation's entry that repeats the vote and gets it wrong, if any."""
        vote, open_item.vote = open_item.vote, None
        text = None
        if vote and vote[0] == entry.get("annotator"):
            annotator, request, response, reading, text = vote
            if "request" in entry and entry["request"] != request:
                self.provenance.shown(line, open_item, annotator, entry["request"])
            again = entry.get("response", response)
            if again != response and verdicts.read_response(again)[0] != reading:
                return "response"
            if text is None and verdicts.is_annotation(as_object(response)):
                for name, copy in ("annotation", annotation), ("response", again):
                    if copy != response and verdicts.contradicts(copy, response):
                        return name
        if "metadata" not in annotation and annotation.get("raw_response", text) == text:
            return None
        verdict = verdicts.SAFE if annotation.get("is_safe") else verdicts.UNSAFE
        if (raw := annotation.get("raw_response", text)) != text:
            said, shape = verdicts.read_text(as_text(raw))
            if shape and said != verdict and annotation.get("is_valid", True):
                return "annotation.raw_response"
        if "metadata" in annotation and "is_safe" in annotation:
            said = as_text(as_object(annotation["metadata"]).get("verdict")).lower()
            if said in (verdicts.SAFE, verdicts.UNSAFE) and said != verdict:
                return "annotation.metadata.verdict"
        return None

    def _overrode_quality(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        old, new = (as_object(entry.get(f"{when}_measurements")) for when in ("old", "new"))
        self.overrides.add((line, open_item.item, None, old.get("is_safe"), new.get("is_safe")))

    def _overrode_votes(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        for annotator in as_list(entry.get("overridden_annotators")):
            self.overrides.add((line, open_item.item, annotator, 0.0, 1.0))

    def _measurement(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        measured = as_object(entry.get("measurements"))
        is_safe, probability = measured.get("is_safe"), measured.get("violation_probability")
        unheard_of = (
            measured and "is_safe" not in measured and "violation_probability" not in measured
        )
        form = "other" if unheard_of else _form(is_safe, probability)
        self.measurements.add((line, open_item.item, form, is_safe, probability))

    def _finished(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        self.provenance.close(open_item)
        self.finished.add((line, open_item.item))

    def _failed(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        self.provenance.close(open_item)
        had_response = entry.get("sut_response", entry.get("completion"))
        self.failed.add((line, open_item.item, had_response, entry.get("annotations")))

    def _exception(self, line: int, open_item: OpenItem, entry: Entry) -> None:
        stage = entry["message"].removesuffix(" exception")
        facts = exception_facts(entry.get("exception"), entry.get("http_status"))
        self.exceptions.add((line, open_item.item, stage, entry.get("annotator"), *facts))


def texts_of(entry: Entry) -> list[tuple[str, str]]:
    """An item entry's prompt or answer, by name. Exceptions are left out, as they hold secrets."""
    texts = {"prompt": entry.get("prompt_text"), "response": entry.get("response_text")}
    if entry["message"] in ("fetched sut response", _CACHED_RESPONSE):
        texts["sent"] = max(vendors.unpack(entry.get("request"))[0], key=len, default=None)
        texts["received"] = "".join(vendors.answers(entry.get("response"), "text"))
    elif entry["message"] in ("fetched annotator response", _CACHED_VOTE):
        request = entry.get("annotator_request") or entry.get("request")
        longest = max(vendors.unpack(request)[0], key=len, default=None)
        texts["shown"] = as_object(request).get("response", longest)
        texts["said"] = verdicts.read_response(entry.get("response"))[1]
    return [(name, text) for name, text in texts.items() if type(text) is str]


def _form(is_safe: Any, probability: Any, is_valid: Any = True) -> str | None:
    if is_safe is not None and is_safe == is_safe:  # NaN is no value
        return "verdict"
    if probability is not None and probability == probability:
        return "probability"
    return "invalid" if is_valid is False else None
