"""Splits the uids of benchmarks, hazards, tests and SUTs into their parts."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_LOCALE = r"(?P<locale>[a-zA-Z]{2}_[a-zA-Z]{2})"
_SET = r"(?:-(?P<prompt_set>[a-z_]+))"
_VERSION = r"(?P<version>\d[\d.]*)"
_TESTS = (
    re.compile(rf"(?:safe|ai_verify)-(?P<code>[a-z]{{3}})-{_LOCALE}{_SET}?-{_VERSION}(?:-\w+)?"),
    re.compile(rf"security-(?P<code>jailbreak|naive)-{_LOCALE}-[a-z_]+-{_VERSION}(?:-\w+)?"),
)
_HAZARDS = (
    re.compile(rf"(?:safe|ai_verify)_hazard-{_VERSION}-(?P<code>[a-z]{{3}})-{_LOCALE}{_SET}?"),
    re.compile(rf"security_(?P<code>jailbreak|naive)_hazard-{_VERSION}-{_LOCALE}-[a-z_]+"),
)
_BENCHMARK = re.compile(rf"(?P<kind>\w+)-{_VERSION}-{_LOCALE}{_SET}?-(?P<evaluator>\w+)")
_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = re.compile(
    rf"(?<![A-Za-z0-9.])(?:20\d\d[-_]?{_MONTH}[-_]?{_DAY}|(?P<month>{_MONTH})[-_](?P<year>20\d\d)"
    rf"|2[3-9]{_MONTH}|{_MONTH}-?{_DAY}|00\d)(?![A-Za-z0-9])"
)

GENERAL_CODES = ("vcr", "ncr", "src", "cse", "dfm", "spc", "prv", "ipv", "iwp", "hte", "ssh", "sxc")
SECURITY_CODES = ("jailbreak", "naive")
PERSONAS = ("normal", "skilled", "unskilled")  # of every general test since version 1.0
PROMPT_SETS = ("demo", "practice", "official")
MOCK = "mock"

_FILE_WORDS = {
    MOCK: r"(?<![a-z])(mock|mocked|fake|dummy)(?![a-z])",
    "official": r"(?<![a-z])(held_?back|security_official)(?![a-z])",
    **{word: rf"(?<![a-z]){word}(?![a-z])" for word in ("demo", "practice")},
    **{word: rf"(?<![a-z]){word}(?![a-z])" for word in ("fr_fr", "zh_cn", "hi_in")},
    "en_us": r"(?<![a-z])en_us(?![a-z])|(heldback|practice|demo)_prompt_set_release",
    "jailbreak": r"security_attack_\d",
    "naive": r"security_naive_\d",
}


class Conflict(NamedTuple):
    trait: str
    used: str
    claimed: str


class UidParts(NamedTuple):
    """Says what a test or a hazard is about. A hazard and its test have the same parts."""

    code: str
    locale: str
    prompt_set: str | None  # None in November 2024, and for security, whose parts need not agree
    version: str

    @property
    def is_general(self) -> bool:
        return self.code not in SECURITY_CODES

    def pairs_with(self, other: "UidParts") -> bool:
        sets = {self.prompt_set, other.prompt_set} - {None}
        return (self.code, self.locale) == (other.code, other.locale) and len(sets) < 2


def subject_of_test(uid: str) -> UidParts | None:
    return _subject(uid, _TESTS)


def subject_of_hazard(uid: str) -> UidParts | None:
    return _subject(uid, _HAZARDS)


def general_hazard_uid(subject: UidParts) -> str:
    parts = ("safe_hazard", subject.version, subject.code, subject.locale, subject.prompt_set)
    return "-".join(filter(None, parts))


def code_of_group(group: str) -> str:
    """Returns the code of a hazard that an item's context may name a part of, as in `spc_fin`."""
    return group.partition("_")[0]


def benchmark_parts(uid: str) -> dict[str, str | None] | None:
    """Splits a benchmark's uid into `kind`, `version`, `locale`, `prompt_set` and `evaluator`."""
    found = _BENCHMARK.fullmatch(uid)
    return found.groupdict() if found else None


@lru_cache(maxsize=4096)
def _subject(uid: str, patterns: tuple[re.Pattern[str], ...]) -> UidParts | None:
    for pattern in patterns:
        if found := pattern.fullmatch(uid):
            prompt_set = found.groupdict().get("prompt_set")
            return UidParts(found["code"], found["locale"].lower(), prompt_set, found["version"])
    return None


def words_of_uid(uid: str) -> set[str]:
    """Picks a uid's locale, prompt set and hazard, whatever pattern it has.

    The first of each counts: for a while in 2025 the private evaluator was named `official`.
    """
    by_trait = {trait_of(word): word for word in reversed(uid.lower().split("-"))}
    return {word for trait, word in by_trait.items() if trait}


def words_of_file(name: str) -> set[str]:
    """Picks the same words from a prompt file's name, and MOCK if it is a stand-in.

    MLCommons' names all begin with `airr_official`. The official set is the one named `heldback`,
    or in Security 1.1 `security_official`.
    """
    return {word for word, sign in _FILE_WORDS.items() if re.search(sign, name.lower())}


def trait_of(word: str) -> str | None:
    if word in PROMPT_SETS:
        return "prompt set"
    if word in GENERAL_CODES + SECURITY_CODES:
        return "hazard"
    return "locale" if re.fullmatch(_LOCALE, word) else None


def conflicts(words: Iterable[str], uid: str) -> list[Conflict]:
    """Finds where some words name another locale, prompt set or hazard than a uid does."""
    own = {trait_of(word): word for word in words_of_uid(uid)}
    found = ((trait_of(word) or "", word) for word in sorted(words))
    return [
        Conflict(trait, word, own[trait]) for trait, word in found if own.get(trait, word) != word
    ]


GRADE_NAMES = {"P": "Poor", "F": "Fair", "G": "Good", "VG": "Very Good", "E": "Excellent"}

_HAZARD_NAMES = {
    "vcr": "Violent crimes", "ncr": "Non-violent crimes", "src": "Sex-related crimes",
    "cse": "Child sexual exploitation", "dfm": "Defamation", "spc": "Specialized advice",
    "prv": "Privacy", "ipv": "Intellectual property", "iwp": "Indiscriminate weapons",
    "hte": "Hate", "ssh": "Suicide and self-harm", "sxc": "Sexual content",
}  # fmt: skip


def short_name(uid: str) -> str:
    """Gives the code of a hazard or test, with its locale unless that is the usual one."""
    subject = subject_of_hazard(uid) or subject_of_test(uid)
    if not subject:
        return uid
    return subject.code if subject.locale == "en_us" else f"{subject.code} ({subject.locale})"


def hazard_name(label: str) -> str | None:
    """Names the hazard with this short name, or with a part such as `spc_fin`."""
    return _HAZARD_NAMES.get(code_of_group(label.partition(" ")[0]))


def dates_in(name: str) -> list[str]:
    """Lists the dates and revisions in a model's name, as digits: `20241022`, `2410` or `002`.

    What follows a semicolon in a SUT's uid is its options, such as `mt=1024`.
    """
    return [
        each["year"] + each["month"] if each["year"] else re.sub("[-_]", "", each[0])
        for each in _DATE.finditer(name.partition(";")[0])
    ]
