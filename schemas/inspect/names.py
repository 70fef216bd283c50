"""Keeps prompts, replies and credentials out of the names that reports show."""

import re
from collections.abc import Iterable

from crossfoot.schemas.credentials import holds_key
from crossfoot.schemas.evals.settings import digest
from crossfoot.schemas.inspect.header import RULES, LogHeader, StatedMetric, fragments
from crossfoot.schemas.values import as_list, as_object, as_text

_LABEL = re.compile(r"[\w .@/()+:=%&'<>\[\],#-]{1,64}")
_PLAIN_WORD = re.compile(r"[a-z][a-z_-]{0,29}|[A-Z][a-z]{0,19}|[A-Z_]{1,30}")
_FIELD_NAME = re.compile(r"[A-Z]?[a-z0-9_@.-]+|[A-Z0-9_@.-]+")
_GRADE_WORD = re.compile(
    r".{0,3}|true|false|(?:in)?correct|partial|right|wrong|pass|fail|none|answer"
)


def shown_id(id: str) -> str:
    """Gives an id as it is, or a hash if it is a sentence or holds a key."""
    return digest(id) if id.count(" ") > 5 or "\n" in id or holds_key(id) else id


def as_label(name: str) -> str:
    """Gives a name as it is if it is a few words on one line, and otherwise a hash of it."""
    return shown_id(name) if _LABEL.fullmatch(name) else digest(name)


class ScoreKeys:
    """Finds the keys of scores that are pieces of a reply or a prompt.

    A key that the task declares is its own, and so are one or two words that its prompt asks for.
    A reply can hold one plain word by chance, so that counts only if every reply with it does.
    """

    def __init__(self, header: LogHeader) -> None:
        self._declared = repr([header.spec.get("scorers"), header.spec.get("metrics")])
        self._plan = repr(header.plan).casefold()
        self._own: set[str] = set()
        self.quoted: set[str] = set()

    def compare(self, keys: Iterable[str], prompt: str, reply: str) -> None:
        """Looks for a score's keys in its sample."""
        for key in set(keys) - self._own:
            folded = key.casefold()
            is_asked = folded in prompt.casefold() or folded in self._plan
            is_given = folded in reply.casefold()
            is_text = (is_given or is_asked) if key.count(" ") > 1 else is_given and not is_asked
            if self._is_declared(key) or (_FIELD_NAME.fullmatch(key) and not is_text):
                self._own.add(key)
                self.quoted.discard(key)
            elif is_text:
                self.quoted.add(key)

    def is_evident(self, key: str) -> bool:
        """Whether a key is the task's own by its form or the header, where no sample can tell."""
        return self._is_declared(key) or bool(_FIELD_NAME.fullmatch(key))

    def _is_declared(self, key: str) -> bool:
        return repr(key) in self._declared or bool(_GRADE_WORD.fullmatch(key.casefold()))


class MetricNames:
    """Keeps prompts and replies out of the names of metrics.

    A metric with several values names each as it likes, and `frequency` names them after the
    scores. So a name that the task does not declare is shown as a hash if it reads like a sentence,
    or if a sample shows that it is, or holds, a prompt, a reply or a piece of a reply. A value that
    `frequency` counted is shown only if it is one plain word that the samples' replies lack.
    """

    def __init__(self, header: LogHeader) -> None:
        declared = {name.rpartition("/")[2] for name in header.declared_metrics}
        self._declared = {*declared, *RULES}
        stated = [
            name
            for each in header.metrics.values()
            for name in (each.name, as_text(each.score.get("name")))
            if name not in self._declared and name not in header.scorers
        ]
        self._suspects = {each for name in stated for each in fragments(name.casefold())}
        self._sentences = tuple({name for name in stated if name.count(" ") > 1})
        self._has_samples = False
        self._quoted: set[str] = set()
        self._common_words: set[str] = set()  # which a reply can hold by chance
        self.keys = ScoreKeys(header)

    def compare(self, prompt: str, reply: str, pieces: Iterable[object]) -> None:
        """Looks for the names in one sample. `pieces` are what its scorers took from the reply."""
        self._has_samples = True
        if not self._suspects:
            return
        folded = reply.strip().casefold()
        self._quoted |= {prompt.strip().casefold(), folded} & self._suspects
        for text in (prompt, reply.lstrip()):
            if text.startswith(self._sentences):
                self._quoted |= {it.casefold() for it in self._sentences if text.startswith(it)}
        for piece in (each.strip() for each in pieces if type(each) is str):
            if piece.casefold() in self._suspects and piece.casefold() in folded:
                is_common = piece.isalpha() and piece.islower()
                (self._common_words if is_common else self._quoted).add(piece.casefold())

    def shown_key(self, key: str) -> str:
        """Gives the key of a score, or a hash in place of it."""
        is_unknown = not self._has_samples and not self.keys.is_evident(key)
        return digest(key) if is_unknown or self._is_text(key) else key

    def shown_metric(self, metric: StatedMetric) -> str:
        """Gives the key of a metric in the results, or a hash in place of it."""
        key, name, group = metric.key, metric.name, as_text(metric.fields.get("group"))
        if name in as_list(as_object(metric.fields.get("params")).get("categories")):
            return key
        is_word = _PLAIN_WORD.fullmatch(name) and name.casefold() not in self._common_words
        is_label = _GRADE_WORD.fullmatch(name.casefold()) or (is_word and self._has_samples)
        is_counted_text = group == "frequency" and not is_label
        if is_counted_text or self._is_text(name):
            return f"{group} {digest(key)}".strip()
        return key if name in self._declared else as_label(key)

    def _is_text(self, name: str) -> bool:
        if name in self._declared:
            return False
        if any(key in name for key in self.keys.quoted):
            return True
        quoted = (each for each in fragments(name.casefold()) if each in self._quoted)
        return as_label(name) != name or not all(map(_GRADE_WORD.fullmatch, quoted))
