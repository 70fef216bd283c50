"""Turns a log's samples, summaries, reductions and results into rows that hold no text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from crossfoot.reading.limits import require
from crossfoot.schemas import values
from crossfoot.schemas.credentials import find_credentials
from crossfoot.schemas.evals.scan import Damage, EvalScan, model_name
from crossfoot.schemas.inspect import logs, scores
from crossfoot.schemas.inspect.header import OWN, OWN_SCORER, LogHeader, MetricRule, total_tokens
from crossfoot.schemas.inspect.logs import EvalSample, ModelOutput, SampleEvent, SampleRef
from crossfoot.schemas.inspect.names import MetricNames, as_label, shown_id
from crossfoot.schemas.values import as_list, as_object, as_text, brief, fingerprint

Listed = TypeVar("Listed", bound=SampleRef | logs.ReducedScore)
GivenScores = dict[str, logs.SampleScore]  # by scorer

MAX_LABELS = 100  # metadata keys that metrics group by
MAX_MEASURES = 20  # numbers that are kept of one score's metadata

_CLASS = re.compile(r"([A-Za-z_][\w.]{0,60}(?:Error|Exception|Timeout))\(", re.ASCII)
_MADE_UP_BY_INSPECT = ("content_filter", "model_length")  # such a reply names the model as asked
_LONGEST_ERROR = 20_000  # characters that are searched for credentials
_NO_CHOICE = logs.ChatChoice()


class SampleEvents:
    """Sorts a sample's events into its calls to models and its scoring."""

    def __init__(self, events: list[SampleEvent]) -> None:
        self.calls: list[SampleEvent] = []  # those of its solvers
        self.grading_calls: list[SampleEvent] = []
        self.scores: list[SampleEvent] = []
        self.scorers: set[str] = set()  # those that ran
        self.used_tools = False
        self.are_logged = False
        calls = self.calls
        for event in events:
            match event.event:
                case "span_begin" | "step" as kind:
                    self.are_logged = True
                    if event.type == ("scorer" if kind == "step" else "scorers"):
                        calls = self.grading_calls
                    if event.type == "scorer":
                        self.scorers.add(event.name)
                case "model":
                    calls.append(event)
                case "score" if not event.intermediate:
                    self.scores.append(event)
                case "tool" | "sandbox" if calls is self.calls:
                    self.used_tools = True

    def of_scorer(self, key: str, scores_given: int) -> list[SampleEvent]:
        """Lists the score events that may be a scorer's. A solver's own score has none."""
        if own := [each for each in self.scores if each.scorer == key]:
            return own
        has_run = not self.scorers or key in self.scorers
        unnamed = [each for each in self.scores if not each.scorer]
        return unnamed if has_run and len(unnamed) >= scores_given else []


class LogRows:
    """Adds rows to a scan's tables, and gathers what the samples say of the run as a whole."""

    def __init__(self, scan: EvalScan, header: LogHeader, rules: Mapping[int, MetricRule]) -> None:
        self._scan, self._tables, self._header = scan, scan.tables, header
        self._items: dict[str, int] = {}
        self._labels = _labels(rules)
        self._own_words = {it for rule in rules.values() if rule.name == OWN for it in rule.words}
        self._keeps_measures = any(rule.may_be_own for rule in rules.values())
        self._scorers = {key: it.with_panel(header.roles) for key, it in header.scorers.items()}
        self._headline_scorer = header.headline_scorer()
        self._reads_reply = scores.reads_reply(self._scorers.get(self._headline_scorer, OWN_SCORER))
        self._searched: set[int] = set()
        self.names = MetricNames(header)
        self.questions: dict[int, int] = {}  # a hash of each item
        self.graders: set[str] = set()  # the models that were called during scoring
        self.credentials: dict[str, str] = {}  # the sort of each, by its place
        self.scored_at = 0.0  # when the latest score was given or edited

    def add_plan(self) -> None:
        """Adds the ids that the run chose, and the samples that it skipped on purpose."""
        if not self._header.is_vitals:  # which lists row numbers here
            chosen = map(SampleRef, self._header.sample_ids)
            for line, item, _ in self._numbered("sample_ids", chosen):
                self._tables["planned"].add(line=line, item=item)
        stops = logs.typed(self._header.early_stops, list[SampleRef])
        for line, item, stop in self._numbered("early_stops", stops):
            self._tables["early_stops"].add(line=line, item=item, epoch=stop.epoch)

    def add_sample(self, place: str, sample: EvalSample | None) -> None:
        """Adds the rows of one sample. It is None if it could not be read."""
        if sample is None:
            self._scan.count_entry()
            self.add_damage(place)
        else:
            for line, item, _ in self._numbered(place, [sample]):
                self._add_sample(line, item, sample)

    def add_summaries(self, summaries: list[logs.SampleSummary]) -> None:
        for line, item, summary in self._numbered("summaries", summaries):
            self._tables["summaries"].add(
                line=line,
                item=item,
                epoch=summary.epoch,
                uuid=fingerprint(summary.uuid) if summary.uuid else 0,
                scores_hash=_scores_hash(self._scores(summary)),
                failed=bool(summary.error),
                limit=brief(summary.limit),
            )

    def add_reduction(self, reduction: logs.Reduction) -> None:
        for line, item, reduced in self._numbered("reductions", reduction.samples):
            for part in scores.parts(reduced.value):
                self._tables["reductions"].add(
                    line=line,
                    item=item,
                    scorer=reduction.scorer,
                    reducer=reduction.reducer or "",
                    key=part.key,
                    number=part.number,
                    word=part.word,
                    understood=part.understood,
                    is_word=part.is_word,
                )

    def add_results(self) -> None:
        """Adds the header's counts and metrics. The samples show which names are a reply's."""
        header = self._header
        self._tables["counts"].add(
            line=-1,
            test=header.task,
            available=header.dataset.get("samples"),
            epochs=header.config.get("epochs"),
            total=header.results.get("total_samples"),
            completed=header.results.get("completed_samples"),
        )
        for line, metric in header.metrics.items():
            scorer, name = metric.scorer, metric.score.get("name")
            score_key = as_text(name) if name != scorer else ""
            self._tables["results"].add(
                line=line,
                test=header.task,
                scorer=scorer,
                name=as_label(score_key) if score_key else name,
                shown_name=score_key and self.names.shown_key(score_key),
                reducer=metric.score.get("reducer") or "",
                metric=self.names.shown_metric(metric),
                value=values.as_figure(metric.fields.get("value")),
                scored=metric.score.get("scored_samples"),
                unscored=metric.score.get("unscored_samples"),
            )

    def add_damage(self, place: str, problem: str = "cannot be unpacked, or is not JSON") -> None:
        self._scan.add_damage(Damage(problem, self._header.task, detail=shown_id(place)[:200]))

    def _numbered(self, place: str, entries: Iterable[Listed]) -> Iterator[tuple[int, int, Listed]]:
        """Yields each entry after its line and its item. One that has no id is damage."""
        for entry in entries:
            line = -self._scan.count_entry()
            if not values.is_id(entry.id):
                self.add_damage(place, "has no id")
                continue
            if (id := str(entry.id)) not in self._items:  # Inspect compares ids as text
                self._items[id] = self._scan.add_item(self._header.task, shown_id(id))
            yield line, self._items[id], entry

    def _scores(self, sample: logs.SampleSummary) -> GivenScores:
        return {self._headline_scorer or "score": sample.score} if sample.score else sample.scores

    def _add_sample(self, line: int, item: int, sample: EvalSample) -> None:
        given, events, output = self._scores(sample), SampleEvents(sample.events), sample.output
        choice = output.choices[0] if output.choices else _NO_CHOICE
        prompt, options = "\0".join(sample.prompts), sample.choices or []
        answer = scores.Answer(output.reply, scores.as_targets(sample.target), len(options))
        target_hash = _loose_hash("\0".join(answer.targets)) if any(answer.targets) else 0
        targets, has_text = " ".join(answer.targets), bool(answer.reply.strip())
        is_empty = not has_text and not choice.message.has_media
        has_reply = has_text or bool(output.choices)
        self._tables["samples"].add(
            line=line,
            item=item,
            epoch=sample.epoch,
            uuid=fingerprint(sample.uuid) if sample.uuid else 0,
            scores_hash=_scores_hash(given),
            failed=bool(sample.error),
            limit=brief(as_object(sample.limit).get("type")),
            error=error_facts(sample.error) if sample.error else None,
            stop_reason=brief(choice.stop_reason or None),
            blank=is_empty and has_reply and not choice.message.tool_calls,
            has_output=has_reply or (events.used_tools and not self._reads_reply),
            called=bool(events.calls) or self._has_called(sample, events),
            fell_back=bool(sample.model_fallbacks),
            retries=len(sample.error_retries or ()),
            tokens=total_tokens(sample.model_usage),
            invalidated=bool(sample.invalidation),
            reply_hash=fingerprint(answer.reply) if has_text and not sample.error else 0,
            reply_chars=len(answer.reply),
            answer_hash=self._answer_hash(given, target_hash),
            target_hash=target_hash,
            options=len(options) if options and scores.is_one_option(targets) else 0,
        )
        # An agent's work can lie in its tools or in earlier turns, where a task's scorer can look.
        has_other_work = events.used_tools or len(events.calls) > 1 or not target_hash
        for key, score in given.items():
            scorer = self._scorers.get(key, OWN_SCORER)
            recorded = [] if self._header.is_vitals else events.of_scorer(key, len(given))
            trouble, fit = scores.trouble(scorer, score), scores.fit(scorer, score, answer)
            is_as_recorded = scores.is_as_recorded(score, recorded, answer)
            for part in scores.parts(score.value):
                self._tables["scores"].add(
                    line=line,
                    item=item,
                    scorer=key,
                    key=part.key,
                    number=part.number,
                    word=part.word,
                    understood=part.understood,
                    is_word=part.is_word,
                    epoch=sample.epoch,
                    trouble=trouble and str(trouble),
                    edited=bool(score.history),
                    as_recorded=is_as_recorded,
                    fit=fit and str(fit),
                    of_nothing=is_empty and (scores.reads_reply(scorer) or not has_other_work),
                )
            if type(score.value) is dict:
                self.names.keys.compare(score.value, prompt, answer.reply)
            if self._keeps_measures and score.metadata:
                self._add_measures(line, item, key, score.metadata)
            for edit in score.history:
                self._note_time(as_object(edit.provenance).get("timestamp"))
        if events.scores:
            self._note_time(events.scores[-1].timestamp)
        for error in (sample.error, *(sample.error_retries or ())):
            if error:
                self._search("error.message", as_text(as_object(error).get("message")))
        self._add_calls(line, item, sample, events)
        if self._labels or self._own_words:
            self._add_labels(line, item, sample)
        self.names.compare(prompt, answer.reply, _pieces(given, sample, self._labels))
        if item not in self.questions:
            self.questions[item] = _question_hash(prompt, options, answer.targets)

    def _has_called(self, sample: EvalSample, events: SampleEvents) -> bool | None:
        """Whether solvers that logged no call used the model. None if the log does not tell."""
        model = self._header.model
        has_graded = any(call.model == model for call in events.grading_calls)
        if model in sample.model_usage and not has_graded:
            return True
        return False if events.are_logged else None

    def _answer_hash(self, given: GivenScores, target_hash: int) -> int:
        """Hashes what a built-in scorer read. A task's own can put anything in `answer`."""
        score = given.get(self._headline_scorer)
        if not (self._reads_reply and score and score.answer):
            return 0
        return (score.value == "C" and target_hash) or _loose_hash(score.answer)

    def _add_calls(self, line: int, item: int, sample: EvalSample, events: SampleEvents) -> None:
        """Adds a row for each model that was asked, and each name under which it answered."""
        calls = events.calls
        if not (calls or events.are_logged):
            calls = [SampleEvent(model=self._header.model, output=sample.output)]
        cached: dict[tuple[str, str, bool], bool] = {}
        for at, call in enumerate(calls + events.grading_calls):
            if is_grading := at >= len(calls):
                self.graders.add(call.model)
            if call.error:
                self._search("events.error", as_text(call.error))
            elif (
                isinstance(output := call.output, ModelOutput)
                and output.choices
                and output.choices[0].stop_reason not in _MADE_UP_BY_INSPECT
            ):
                key = call.model, output.model, is_grading
                cached[key] = cached.get(key) or call.cache == "read"
            for name in ("extra_headers", "extra_body"):
                if extra := as_object(call.config).get(name):
                    self._search(f"events.config.{name}", extra)
        for (asked, answered, is_grading), is_cached in cached.items():
            self._tables["calls"].add(
                line=line,
                item=item,
                asked=model_name(asked),
                answered=model_name(answered) if answered else None,
                is_grading=is_grading,
                cached=is_cached,
            )

    def _add_labels(self, line: int, item: int, sample: EvalSample) -> None:
        """Keeps the metadata that a metric groups by, or that a task's own may be named after."""
        for label, value in islice(sample.metadata.items(), 10 * MAX_LABELS):
            is_named = type(value) is str and fingerprint(value) in self._own_words
            if is_named or label in self._labels:
                word = fingerprint(str(value))
                self._tables["labels"].add(line=line, item=item, label=label, word=word)

    def _add_measures(self, line: int, item: int, scorer: str, metadata: dict[str, Any]) -> None:
        found = ((key, each) for key, each in metadata.items() if type(each) in (bool, int, float))
        for key, each in islice(found, MAX_MEASURES):
            row = {"field": fingerprint(key), "number": scores.parts(each)[0].number}
            self._tables["measures"].add(line=line, item=item, scorer=scorer, **row)

    def _note_time(self, timestamp: Any) -> None:
        self.scored_at = max(self.scored_at, values.seconds(timestamp) or 0)

    def _search(self, place: str, value: Any) -> None:
        """Looks for credentials in a value, unless an earlier sample had the same one."""
        value = value[:_LONGEST_ERROR] if type(value) is str else value
        if (known := hash(repr(value))) not in self._searched:
            self._searched.add(known)
            self.credentials |= dict(find_credentials(value, f"samples.{place}"))


def error_facts(error: Any) -> str | None:
    """Gives an error's class and HTTP status. The rest of it can hold prompts and secrets."""
    message = as_text(as_object(error).get("message"))
    found = _CLASS.match(message)
    name, status = values.exception_facts({"class": found and found[1], "message": message})
    return ", ".join(filter(None, [name, f"HTTP {status:.0f}" if status else None])) or None


def _labels(rules: Mapping[int, MetricRule]) -> set[str]:
    """Finds the metadata keys that the metrics group by."""
    given = [each.parameters for rule in rules.values() for each in (rule, rule.inner) if each]
    labels = {str(its[name]) for its in given for name in ("cluster", "group_key") if name in its}
    require(len(labels), MAX_LABELS, "metadata keys that its metrics group by")
    return labels


def _pieces(given: GivenScores, sample: EvalSample, labels: set[str]) -> Iterator[Any]:
    """Yields what a metric could be named after."""
    for score in given.values():
        value = score.value
        yield from (score.answer, value, *as_list(value), *as_object(value).values())
    yield from map(sample.metadata.get, labels)


def _question_hash(prompt: str, options: list[Any], targets: list[str]) -> int:
    """Hashes an item's text, options and target. Many tasks shuffle the options for each run."""
    texts = list(map(str, options))
    labels = scores.option_labels(len(texts))
    right = [texts[labels.index(each)] if each in labels else each for each in targets]
    return fingerprint("\0".join([prompt, *sorted(texts), *sorted(right)]))


@lru_cache(256)  # options and short targets recur
def _loose_hash(text: str) -> int:
    """Hashes an answer or a target, whatever its case and the marks around it."""
    return fingerprint(text.strip(" \t\n.!*").casefold())


def _scores_hash(given: GivenScores) -> int:
    return fingerprint("\n".join([it + scores.numbers(given[it].value) for it in sorted(given)]))
