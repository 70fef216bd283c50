"""Finds and reads an Inspect run: one log, a zip or a JSON file, for a task and a model."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from crossfoot.reading import files
from crossfoot.reading.limits import Refused, require
from crossfoot.reading.lines import head
from crossfoot.reports.model import CheckedFile, Setting
from crossfoot.schemas.columns import rows_by_stage
from crossfoot.schemas.credentials import Credential, find_credentials
from crossfoot.schemas.evals import scan as evals
from crossfoot.schemas.evals.scan import EvalScan, Remedies, file_name, plausible_time
from crossfoot.schemas.inspect import logs
from crossfoot.schemas.inspect.header import OWN_SCORER, LogHeader, MetricRule, total_tokens
from crossfoot.schemas.inspect.logs import CutOff, JsonLog, ZipLog, open_log
from crossfoot.schemas.inspect.names import shown_id
from crossfoot.schemas.inspect.samples import LogRows, error_facts
from crossfoot.schemas.inspect.scores import finds_answer, reads_reply
from crossfoot.schemas.inspect.settings import log_settings
from crossfoot.schemas.reader import Probe, Reader, Watch, Words
from crossfoot.schemas.values import Entry, seconds

MAX_METRICS = 10_000

_IN_MEMORY = 2**23  # bytes of a log; a larger one is copied to a temporary file
_PACKED = r"(?:\.(?:gz|zst|zstd|bz2|xz))?"
# `inspect score` and `inspect log recover` add these to the name of the log that they start from.
_REVISION = r"-scored(?:-(\d{1,6}))?|-recovered"
_REVISIONS = re.compile(rf"(?:{_REVISION})+(?=\.(?:eval|json){_PACKED}$)")
_USUAL_NAME = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d.*_(?P<task_id>[A-Za-z0-9]{22})"
    rf"(?:{_REVISION})*\.(?:eval|json){_PACKED}"
)
# Dockerfile.eval and .env.eval are files for an evaluation, and not logs of one.
_EVAL_NAME = re.compile(rf"(?!\.|(?:Docker|Container|Make)file\.|requirements\.).*\.eval{_PACKED}")
_FIRST_MEMBER = re.compile(
    rb"PK\x03\x04.{26}(_journal/|samples/[^/]{1,600}_epoch_|(header|summaries|reductions)\.json)",
    re.DOTALL,
)
# An index of logs holds the same fields, under each log's name.
_FIRST_KEY = re.compile(
    rb'\s*\{\s*"(version|status|eval|plan|results|stats|error|invalidated|config_updates'
    rb'|log_updates|total_samples|tags|metadata|samples|reductions)"\s*:'
)
_EVAL = re.compile(rb'"eval"\s*:\s*\{')
_OWN_KEY = re.compile(rb'"(task_id|model_args)"\s*:')


@dataclass
class LogScan(EvalScan):
    remedies = Remedies(
        token_limit="Raise `--max-tokens`, and run again.",
        no_samples="Run again without `--no-log-samples`.",
        samples_left_behind="Check the log as Inspect wrote it, and not a copy of its header.",
    )

    task: str = ""
    status: str = ""
    release: tuple[int, ...] | None = None  # of Inspect
    error: str | None = None  # the class and HTTP status of what stopped the run
    scorers: dict[str, str] = field(default_factory=dict)  # the name of each, by its scores' key
    reported: list[str] = field(default_factory=list)  # the keys of those that the results name
    with_metrics: dict[str, bool] = field(default_factory=dict)  # of those that are declared
    headline_scorer: str = ""
    reads_reply: bool = False  # that scorer is built in, and sees only the last reply
    finds_answer: bool = False  # it finds none in a reply that ends too soon
    rules: dict[int, MetricRule] = field(default_factory=dict)  # by line of `results`
    headline: int | None = None  # likewise
    logged_samples: bool = False  # it says that it was told to
    is_unreduced: bool = False
    is_invalidated: bool = False
    is_vitals: bool = False
    is_misnamed: bool | None = None
    contradictions: list[str] = field(default_factory=list)
    tokens: float | None = None
    scored_at: float | None = None  # when the latest score was given or edited
    quoted_keys: set[str] = field(default_factory=set)  # keys of scores that must not be shown
    settings: list[Setting] = field(default_factory=list)

    def is_accuracy(self, line: int | None) -> bool:
        """Whether the metric of this line of `results` is Inspect's `accuracy`."""
        rule = self.rules.get(line or 0)
        return rule is not None and (rule.inner or rule).name == "accuracy"

    def predates(self, release: str) -> bool:
        """Whether the log is known to be from an earlier release of Inspect than this one."""
        return self.release is not None and self.release < tuple(map(int, release.split(".")))


class InspectReader(Reader):
    name = "inspect"
    words = Words("log")
    tables = ("metric", "answer")
    file_names = re.compile(rf".*\.(eval|zip|json){_PACKED}", re.IGNORECASE)
    logs_while_running = True

    def recognise(self, path: str, start: bytes) -> str | None:
        """Takes a file that is named like a log for one, however damaged it is."""
        is_named = _USUAL_NAME.fullmatch(file_name(path)) or _EVAL_NAME.fullmatch(file_name(path))
        is_json = _FIRST_KEY.match(start) and _EVAL.search(start) and _OWN_KEY.search(start)
        return path if is_named or is_json or _FIRST_MEMBER.match(start) else None

    def scan(self, journal: str, watch: Watch | None = None) -> LogScan:
        """Reads a copy, since a zip file is read out of order and a live one is rewritten."""
        with SpooledTemporaryFile(_IN_MEMORY) as copy:
            with evals.hashed_file(journal, watch) as file:
                shutil.copyfileobj(file, copy)
                checked = CheckedFile("log", journal, file.sha256())
            scan = LogScan(self.name, journal, rows_by_stage())
            try:
                with open_log(cast(BinaryIO, copy)) as log:
                    _read(scan, log)
            except Refused as refusal:
                scan = LogScan(self.name, journal, rows_by_stage(), refusal=str(refusal))
                scan.is_partial = isinstance(refusal, CutOff)
                start = LogHeader({"eval": logs.spec_at_start(cast(BinaryIO, copy))})
                if start.model:
                    scan.model, scan.task = evals.model_name(start.model), start.task
        scan.files = [checked]
        return scan

    def probe(self, journal: str, record_folders: Sequence[str] = ()) -> Probe:
        """Says that a run has ended once its log is whole and has a final status."""
        header = _header(journal, to_the_end=True)
        return Probe(header is not None and header.status != "started", False, [journal], [])

    def replaced_by(self, journal: str) -> str | None:
        """Finds a retry of a log beside it, or a copy that was scored again or recovered."""
        named_id, stem = _named_id(journal), _REVISIONS.sub("", file_name(journal))
        others = {  # their names spare most logs from being opened
            each: _REVISIONS.sub("", name) == stem
            for name, each in evals.siblings(journal).items()
            if each != journal and self.file_names.fullmatch(name) and not name.startswith(".")
            if named_id is None or _named_id(each) in (named_id, None)
        }
        if not others or not (own := _header(journal)) or not own.task_id:
            return None
        # A renamed log that is sound has no retry, and would otherwise open every other.
        may_be_retried = named_id or own.status != "success" or own.is_invalidated
        rank = seconds(own.created) or float("inf"), _revision(journal)
        for log, is_revision in reversed(others.items()):
            if (is_revision or may_be_retried) and self.recognise(log, head(log)):
                other = _header(log)
                is_same = other and (other.task_id, other.model) == (own.task_id, own.model)
                if other and is_same and (seconds(other.created) or 0, _revision(log)) > rank:
                    return log
        return None


def _named_id(path: str) -> str | None:
    found = _USUAL_NAME.fullmatch(file_name(path))
    return found["task_id"] if found else None


def _revision(path: str) -> tuple[int, list[int]]:
    """Orders the copies of one log by their names: "", "-scored", "-scored-1" and so on."""
    found = _REVISIONS.search(file_name(path))
    steps = [int(each or 0) for each in re.findall(_REVISION, found[0] if found else "")]
    return len(steps), steps


def _header(path: str, to_the_end: bool = False) -> LogHeader | None:
    try:
        with files.open_binary(path) as file, open_log(file) as log:
            if to_the_end and log.header.get("status") != "started":
                log.require_end()
            return LogHeader(log.header)
    except (OSError, Refused):
        return None


def _read(scan: LogScan, log: JsonLog | ZipLog) -> None:
    header = LogHeader(log.header)
    _read_header(scan, header)
    rows = LogRows(scan, header, scan.rules)

    def part(name: str, kind: type[logs.Kind]) -> logs.Kind:
        if (found := log.part(name, kind)) is None:
            rows.add_damage(name)
        return found or kind()

    start = part(logs.START, Entry)
    scan.contradictions = header.contradictions(start)
    rows.add_plan()
    for place, sample in log.samples(logs.EvalSample):
        rows.add_sample(place, sample)
    early = logs.typed(header.results.get("sample_reductions"), list[logs.Reduction])
    reductions = part(logs.REDUCTIONS, list[logs.Reduction]) or early
    require(len(reductions), logs.MAX_SCORES, "reductions")
    for reduction in reductions:
        rows.add_reduction(reduction)
    rows.add_summaries(part(logs.SUMMARIES, list[logs.SampleSummary]))
    rows.add_results()
    scan.settings = log_settings(header, rows.questions.values(), rows.graders)
    scan.quoted_keys = rows.names.keys.quoted
    scan.scored_at = plausible_time(rows.scored_at)
    # Masking a credential in the header leaves its copy from the start of the run.
    in_header = find_credentials(header.configuration())
    in_header = in_header or find_credentials(LogHeader(start).configuration(), logs.START)
    scan.credentials = in_header + [Credential(*each) for each in rows.credentials.items()]
    if log.key_place and not scan.credentials:
        scan.credentials = [Credential(shown_id(log.key_place), "a key or token")]
    scan.pack()


def _read_header(scan: LogScan, header: LogHeader) -> None:
    require(len(header.scores), logs.MAX_SCORES, "scores in its results")
    scan.rules = header.rules()
    require(len(scan.rules), MAX_METRICS, "metrics")
    scan.model, scan.task, scan.status = evals.model_name(header.model), header.task, header.status
    scan.run_id, scan.started = header.task_id or None, plausible_time(seconds(header.created))
    scan.error, scan.is_misnamed = error_facts(header.error), header.is_misnamed()
    scan.is_unreduced, scan.is_vitals = header.is_unreduced, header.is_vitals
    scan.is_invalidated, scan.tokens = header.is_invalidated, total_tokens(header.usage)
    scan.logged_samples = header.config.get("log_samples") is True
    scan.release = None if header.is_vitals else header.release
    scan.scorers = {key: each.name for key, each in header.scorers.items()}
    scan.reported = list(header.scorers) if header.scores else []
    scan.with_metrics = {key: bool(it.metrics) for key, it in header.declared_scorers.items()}
    scan.headline, scan.headline_scorer = header.headline(), header.headline_scorer()
    scorer = header.scorers.get(scan.headline_scorer, OWN_SCORER)
    scan.reads_reply, scan.finds_answer = reads_reply(scorer), finds_answer(scorer)
    scan.entries = len(scan.rules) + 1
