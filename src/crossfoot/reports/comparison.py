"""Compares attempts by their settings. History, `diff` and the board all ask here."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

from crossfoot.reports.model import Attempt, Setting, SettingKind, SettingTopic

Value = str | int | float | bool
Identity = tuple[tuple[str, str], ...]  # names and shown values, in order of name

SUBJECT_KINDS: tuple[SettingKind, ...] = ("model", "variant")  # they tell subjects apart
COLUMN_KINDS: tuple[SettingKind, ...] = ("variant", "protocol")  # they must be equal down a column
HISTORY_KINDS: tuple[SettingKind, ...] = ("model", "variant", "protocol", "own")
_ALL_KINDS: tuple[SettingKind, ...] = get_args(SettingKind)

# What the JSON of a report and of `diff` calls each topic.
TOPIC_KEYS: dict[SettingTopic, str] = {
    "prompts": "prompt file",
    "judges": "annotators",
    "options": "SUT options",
    "references": "reference",
}
UNSTATED = "?"  # the value of a setting that a run did not get far enough to state

NOT_SET = "not set"

_PROMPTS = "prompts"  # a hash of the prompts as they were asked, which other settings shape
_VERSIONS = ("lm_eval_version", "packages.inspect_ai")
_UNSET_MEANS = {"revision": "main", "epochs": "1"}  # defaults that the harnesses leave out
# Settings that exist only with another, and so may differ if that one may.
_DEPENDENTS = {
    "num_fewshot": (
        "fewshot_split",
        "fewshot_seed",
        "fewshot_config",
        "fewshot_delimiter",
        "fewshot_as_multiturn",
    ),
    "apply_chat_template": ("fewshot_as_multiturn",),
}
_MOST_SPELT_OUT = 3
_NO_SETTINGS = "Its report has no settings to compare with its column's until it is checked again."


class SettingChange(NamedTuple):
    """A setting that two attempts do not share. A value is None where it is not set."""

    name: str
    kind: SettingKind
    topic: SettingTopic
    before: Value | None
    after: Value | None


def shown(value: Value | None) -> str:
    """Writes a value as a reader sees it. Values are equal if this text is, as 1 and 1.0 are."""
    if value is None:
        return NOT_SET
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_hash(value: Value | None) -> bool:
    return isinstance(value, str) and value.startswith("#")


def is_named(setting: Setting, names: Iterable[str]) -> bool:
    """Says whether a name from crossfoot.toml means this setting.

    Any dotted part will do, so "revision" means "model_args.revision". A grader's settings must be
    named from the start, or "temperature" would mean the grader's too.
    """
    dotted = f".{setting.name}."
    if setting.topic == "judges":
        return any(dotted.startswith(f".{name}.") for name in names)
    return any(f".{name}." in dotted for name in names)


def changes(
    before: Sequence[Setting], after: Sequence[Setting], kinds: Collection[SettingKind]
) -> list[SettingChange]:
    """Lists the settings of these kinds that differ. Those that tell a reader most come first."""
    old, new = ({each.name: each.value for each in side} for side in (before, after))
    either = {each.name: each for each in (*before, *after) if each.kind in kinds}
    found = [
        SettingChange(name, each.kind, each.topic, old.get(name), new.get(name))
        for name, each in either.items()
        if shown(old.get(name)) != shown(new.get(name))
        and UNSTATED not in (old.get(name), new.get(name))
    ]

    def rank(it: SettingChange) -> tuple[bool, bool, int, str]:
        hashes = is_hash(it.before) + is_hash(it.after)
        return it.kind not in SUBJECT_KINDS, it.name == _PROMPTS, hashes, it.name

    return sorted(found, key=rank)


def changes_over_time(before: Attempt, after: Attempt) -> list[SettingChange]:
    """Lists the changes that history reports. A sample or another seed may have other prompts."""
    if not (before.settings and after.settings):
        return []
    found = changes(before.settings, after.settings, HISTORY_KINDS)
    if before.sampled or after.sampled:
        found = [each for each in found if each.topic != "prompts"]
    if any(each.topic == "seed" for each in found):
        found = [each for each in found if each.topic != "seed" and each.name != _PROMPTS]
    return found


def identity(
    settings: Iterable[Setting], kinds: Collection[SettingKind] = SUBJECT_KINDS
) -> Identity:
    """Gives a key that is equal for attempts whose settings of these kinds are equal."""
    return tuple(sorted((each.name, shown(each.value)) for each in settings if each.kind in kinds))


def is_same_model(one: Attempt, other: Attempt) -> bool:
    """Says whether two attempts are of one model: the same name and the same checkpoint."""
    return one.sut == other.sut and not changes(one.settings, other.settings, ["model"])


def seeds(settings: Iterable[Setting]) -> Identity:
    """Gives a key that differs between the repeats of a run."""
    return identity((each for each in settings if each.topic == "seed"), _ALL_KINDS)


def matches(settings: Sequence[Setting], where: Mapping[str, Value]) -> bool:
    """Says whether the settings have each value that a row's or a column's `where` asks for."""
    for name, wanted in where.items():
        values = {shown(each.value) for each in settings if is_named(each, [name])}
        unset = {NOT_SET, "false", _default(name)}
        if shown(wanted) not in (values or unset):
            return False
    return True


def metric_parts(name: str) -> list[str]:
    """Splits a metric's name from its filter's or scorer's. lm-eval calls no filter "none"."""
    return [part for each in re.split(r"[,/]", name) if (part := each.strip()) != "none"]


def metric_named(wanted: str, metrics: Sequence[str]) -> str | None:
    """Finds the metric that a column asks for. With no filter or scorer, it is the first such."""
    parts = set(metric_parts(wanted))
    fitting = [each for each in metrics if parts <= set(metric_parts(each))]
    exact = [each for each in fitting if parts == set(metric_parts(each))]
    return next(iter(exact or fitting), None)


def describe(found: Sequence[SettingChange], form: str = "was {before}, now {after}") -> str:
    """Names each setting that does not just follow from another, with the first few's values."""
    implied = {name for each in found for name in _DEPENDENTS.get(each.name, ())}
    if any(each.topic == "prompts" and each.name != _PROMPTS for each in found):
        implied.add(_PROMPTS)
    causes = [each for each in found if each.name not in implied]
    sentences = []
    for each in causes[:_MOST_SPELT_OUT]:
        before, after = (
            _default(each.name) if value is None else shown(value)
            for value in (each.before, each.after)
        )
        sentences.append(f"{each.name} {form.format(before=before, after=after)}")
    if others := causes[_MOST_SPELT_OUT:]:
        sentences.append(f"also {', '.join(each.name for each in others)}")
    return "; ".join(sentences)


def unlike_rows(
    column: Mapping[str, Attempt], may_differ: Collection[str] = (), repeats: bool = False
) -> dict[str, str]:
    """Gives the reason for each row that was not measured as most of its column was.

    With no majority, that is every row. `column` has the whole, scored attempts, by row label.
    The seeds may differ in a column of `repeats`.
    """
    stated = {label: attempt.settings for label, attempt in column.items() if attempt.settings}
    stated = _with_usual_values(stated)
    reasons = dict.fromkeys(column.keys() - stated.keys(), _NO_SETTINGS) if len(column) > 1 else {}
    differing = _differing(stated.values())
    compared = differing.keys() - _excused(differing.values(), may_differ, repeats)
    protocols = {
        label: [each for each in stated[label] if each.name in compared] for label in sorted(stated)
    }
    alike: dict[Identity, list[str]] = defaultdict(list)
    for label, protocol in protocols.items():
        alike[identity(protocol, _ALL_KINDS)].append(label)
    sides = sorted(alike.values(), key=len, reverse=True)
    for side in sides:
        if 2 * len(side) <= len(stated):
            other = sides[1] if side is sides[0] else sides[0]
            found = changes(protocols[other[0]], protocols[side[0]], COLUMN_KINDS)
            how = describe(found, "is {after} here and {before} there")
            reasons |= dict.fromkeys(side, f"It was not measured like {_some(other)}: {how}.")
    return reasons


def is_repair(
    before: Attempt, after: Attempt, peers: Sequence[Attempt], may_differ: Collection[str]
) -> bool:
    """Says whether a rerun brought a row into line with `peers`, the other rows of its column."""
    column = {str(at): each for at, each in enumerate(peers)}
    was_unlike, is_unlike = (
        "own" in unlike_rows(column | {"own": each}, may_differ) for each in (before, after)
    )
    return bool(before.settings) and was_unlike and not is_unlike


def allowed_differences(
    column: Mapping[str, Attempt], may_differ: Collection[str]
) -> dict[str, dict[str, str]]:
    """Gives each row's value of each setting that differs down a column and is allowed to."""
    stated = _with_usual_values({label: each.settings for label, each in column.items()})
    differing = _differing(stated.values())
    values = {label: {it.name: it.value for it in its} for label, its in stated.items()}
    return {
        name: {label: shown(its.get(name)) for label, its in values.items()}
        for name in sorted(differing)
        if is_named(differing[name], may_differ)
    }


def shared_protocol(attempts: Sequence[Attempt]) -> dict[str, Value]:
    """Gives the settings that a reader needs to repeat the runs, where all have one value.

    Besides those that must be equal down a column, they are the seeds and the harness's version.
    """
    differing = _differing((each.settings for each in attempts), _ALL_KINDS)
    return {
        each.name: each.value
        for attempt in attempts[:1]
        for each in attempt.settings
        if each.kind in COLUMN_KINDS or each.topic == "seed" or each.name in _VERSIONS
        if each.name not in differing and each.value != UNSTATED
    }


def setup_hashes(settings: Sequence[Setting]) -> dict[str, str]:
    """Gives `Attempt.setup`: for each topic, a hash of what must be equal down a column."""
    of_topic = {
        key: identity((each for each in settings if each.topic == topic), COLUMN_KINDS)
        for topic, key in TOPIC_KEYS.items()
    }
    return {
        key: hashlib.sha256(repr(values).encode()).hexdigest()[:16]
        for key, values in of_topic.items()
        if values
    }


def _with_usual_values(stated: Mapping[str, list[Setting]]) -> dict[str, list[Setting]]:
    """Gives an unstated setting the value that most rows have, so that it sets no row apart."""
    names = {each.name for its in stated.values() for each in its if each.value == UNSTATED}
    filled = dict(stated)
    for name in sorted(names):
        own = {
            label: next((each for each in its if each.name == name), None)
            for label, its in sorted(stated.items())
        }
        known = Counter(each for each in own.values() if not each or each.value != UNSTATED)
        usual = [each for each, _ in known.most_common(1) if each]
        for label, setting in own.items():
            if setting and setting.value == UNSTATED:
                filled[label] = [each for each in filled[label] if each is not setting] + usual
    return filled


def _differing(
    rows: Iterable[Sequence[Setting]], kinds: Collection[SettingKind] = COLUMN_KINDS
) -> dict[str, Setting]:
    """Finds the settings of these kinds that are not equal in all rows, by name."""
    distinct = {tuple(row) for row in rows}
    values = Counter((each.name, shown(each.value)) for row in distinct for each in row)
    return {
        each.name: each
        for row in distinct
        for each in row
        if each.kind in kinds and values[each.name, shown(each.value)] < len(distinct)
    }


def _excused(
    differing: Collection[Setting], may_differ: Collection[str], repeats: bool
) -> set[str]:
    """Names the settings that are allowed to differ, and those that differ because of them."""
    allowed = [
        it for it in differing if is_named(it, may_differ) or (repeats and it.topic == "seed")
    ]
    implied = [name for each in allowed for name in _DEPENDENTS.get(each.name, ())]
    names = {each.name for each in differing if each in allowed or is_named(each, implied)}
    if any(each.topic in ("prompts", "seed") for each in allowed):
        names.add(_PROMPTS)
    return names


def _default(name: str) -> str:
    return _UNSET_MEANS.get(name.rpartition(".")[2], NOT_SET)


def _some(labels: Sequence[str]) -> str:
    return f"{labels[0]} and {len(labels) - 1:,} more" if labels[2:] else " and ".join(labels)
