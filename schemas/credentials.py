"""Finds credentials in a harness's files, by where they stand and by what they look like.

A token count, a tokenizer's token, the name of a variable, a placeholder and a masked value are
no credentials. What is found is reported by its place, and the secret itself is never kept.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from string import ascii_letters, digits
from typing import Any, NamedTuple
from urllib.parse import unquote

LONGEST_KEY = 400  # in bytes, with the name before it

_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z0-9])(?=[A-Z])")
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,39}")
_MAX_DEPTH_SHOWN = 6

# Names, as small letters joined by "_". Whatever stands under a sure one is a credential. What
# stands under a possible one must also look random.
_SURE_NAME = re.compile(
    r"""(?:^|_)(?:
        (?:api|access|secret|private|account|subscription|license|master|auth)_?keys?
      | (?:api|access|auth|bearer|session|refresh|security|private|hf|hub|github|gitlab)_?token
      | (?:pg)?password|passwd|pwd|passphrase|secret|authorization|cookie
    )(?:_\d{1,2})?$""",
    re.VERBOSE,
)
_POSSIBLE_NAME = re.compile(
    r"""^key$ | (?:^|_)(?:
        token|auth|bearer|jwt|pass|credentials?|pat|sig|signature
      | (?: open_?ai|anthropic|azure|aws|google|gemini|mistral|cohere|deepseek|together|groq|hf
          | open_?router|fireworks|wandb|modal|functions|app|client|service|server|judge|grader
        )_key
    )$""",
    re.VERBOSE,
)
_TOKENIZER_NAME = re.compile(
    r"(?:^|_)(?:bos|eos|eot|pad|unk|sep|cls|mask|start|end|stop|think|prefix|image|special)_token$"
)

_ISSUED = re.compile(
    r"""(?<![A-Za-z0-9_-])(?:
        sk[-_][A-Za-z0-9_-]{20,} | (?:hf|gsk|r8|fw|ghp|gho|ghu|ghs|ghr)_[A-Za-z0-9]{20,}
      | (?:github_pat_|glpat-|xai-|pplx-|nvapi-|csk-|tgp_v1_|xox[abprs]-)[A-Za-z0-9_-]{20,}
      | AIza[A-Za-z0-9_-]{35} | ya29\.[A-Za-z0-9_-]{20,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | dapi[0-9a-f]{32} | hooks\.slack\.com/services/\w+/\w+/\w{20,}
      # A web token, but not the well-known example whose subject is 1234567890.
      | eyJ[A-Za-z0-9_-]{8,}\.eyJ(?!zdWIiOiIxMjM0NTY3ODkw)[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}
    )""",
    re.VERBOSE,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/]{20}")
_SCHEME = re.compile(r"^(?:bearer|basic|token)\b\s*", re.IGNORECASE)
_BEARER = re.compile(r"\bbearer\s+([^\s\"',;]+)", re.IGNORECASE)
_URL_CODE = re.compile(r"[?&]code=([\w%=-]{30,})")  # an Azure function's key
# A password can hold a slash, unless it starts like a port. The scheme may have been left out.
_URL_USER = re.compile(
    r"""(?:://|^(?=[^\s@]+@[\w.-]+:\d))([^\s/@:"']*)
    (?::((?!\d*/)[^\s"',]{1,200}?))?@(?!sha256:)(?![^\s/"',]{0,200}@)""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{2,60})\\?["']?
    (?: [ ]?[=:][ ]?\\?(?P<quote>["'])? | (?:(?<=-key)|(?<=-token)|(?<=-password))[ ] )
    (?=(?P<value>(?:(?:Bearer|Basic|Token)[ ])?[^\s"',;&\\]{1,200}))""",
    re.VERBOSE,
)
_MASK = re.compile(r"\*{3}|x{6}|\.\.\.|…|•|redacted|masked", re.IGNORECASE)
_REFERENCE = re.compile(
    r"^(?:\$[{(A-Z_]|[<{\[]|%[(A-Z]|os\.|env[:.(]|[~.]?/[a-z.][\w.-]*/|[~.]/)|\.(?:json|pem|txt)$"
)
_PLACEHOLDER = re.compile(
    r"""(?:sk-)?(?:
        .{0,3} | x+ | empty | none | null | true | false | unused | any(?:thing)? | test | local
      | unset | default | todo | example | ollama | vllm | lm-?studio | (?:api[-_]?)?key | token
      | secret | token-abc123 | [a-z_]+_(?:key|token) | pass(?:word)?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER_WORD = re.compile(
    r"hidden|removed|placeholder|your|dummy|fake|change.?me|no.?key"
    r"|not.?(?:needed|used|required|set)",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z]+[0-9]*|_[0-9]{1,2})+")

# A pattern for keys takes seconds over a large log. So each byte is first replaced by its class,
# which lets a plain search find the few words that are long enough to be a key.
_CLASSES = bytes(
    ord("w" if each in f"{ascii_letters}{digits}_-." else "/" if each in "/+" else " ")
    for each in map(chr, range(256))
)
_LONG_WORD = b"w" * 23  # as long as the shortest key that a provider issues
_SPACE, _BACKSLASH = b" \\"
_NAME_BEFORE = re.compile(
    rb"""(?:[\w-]*(?:api|access)[_-]?(?:key|token)[\\"':= ]+|bearer[ ]
    | -----BEGIN[A-Z ]+PRIVATE[ ]KEY-----\\n)\Z""",
    re.IGNORECASE | re.VERBOSE,
)
# Shorter secrets are found from the mark beside them: in NAME=value, and in user:password@host.
_VALUE = rb"[^\s\\\"',;&@]{10,200}"
_AFTER_NAME = re.compile(
    rb"""=(?: (?<=_KEY=) | (?<=SECRET=) | (?<=PASSWORD=) | (?<=PASSWD=)
        # Web sites give every visitor a token against forged requests, or one for the next page.
        | (?<=TOKEN=) (?<!SRF[-_]TOKEN=) (?<!PAGE_TOKEN=)
        | (?<=secret_access_key[ ]=)[ ]
    )(?:\\?["'])?(%b)"""
    % _VALUE,
    re.VERBOSE,
)
_NAME_AT_END = re.compile(rb"\w+ ?\Z")
_AFTER_PASSWORD = re.compile(rb'@(?<=[^\s":]{10}@)')
_PASSWORD_AT_END = re.compile(rb'://[^\s"/:@]*:(%b)\Z' % _VALUE)
_MADE_UP = re.compile(r"123|abc|a1b2|example|p[a4@]ss|s[e3]cr[e3]t", re.IGNORECASE)
_FLAG_OR_CALL = re.compile(r"[A-Za-z]\w*\{.*\}|[a-z_][a-z0-9_.]*\(.*\)")  # CTF{…} or md5(…)


class Credential(NamedTuple):
    """Says where a credential is and what sort it is. It holds nothing of the secret."""

    place: str  # such as "config.model_args.api_key"
    sort: str  # such as "a password in a URL"


def find_credentials(value: Any, place: str = "") -> list[Credential]:
    """Lists the credentials in a JSON value or a text, once for each place."""
    found: dict[str, str] = {}
    judged: dict[tuple[str, str], list[tuple[str, str]]] = {}  # tasks repeat most of their text
    for keys, text in _strings(value):
        name = keys[-1] if keys else ""
        if (name, text) not in judged:
            judged[name, text] = list(_in_string(name, text))
        for inner_name, sort in judged[name, text]:
            shown = (key if _is_plain(key) else "…" for key in (*keys, inner_name) if key)
            found.setdefault(".".join(filter(None, (place, *shown))), sort)
    return [Credential(*each) for each in found.items()]


def find_key(text: bytes) -> int | None:
    """Gives the position of a key or password in JSON text, such as that of an Inspect sample.

    Prompts and replies are full of made-up passwords, so this asks more than `find_credentials`.
    """
    return next(chain(_long_keys(text), _short_secrets(text)), None)


@lru_cache(4096)
def holds_key(text: str) -> bool:
    """Whether a name or a word is long enough to hold a credential, and does."""
    return len(text) >= 20 and bool(find_credentials(text))


def is_secret_name(name: str) -> bool:
    """Whether a setting of this name is a place for a credential."""
    words = _words(name)
    is_possible = _POSSIBLE_NAME.search(words) and not _TOKENIZER_NAME.search(words)
    return bool(is_possible or _SURE_NAME.search(words))


def is_secret(name: str, value: Any) -> bool:
    """Whether a setting's value must be taken for a credential, even if it may be a stand-in."""
    if type(value) is not str or not is_secret_name(name):
        return False
    return bool(_SURE_NAME.search(_words(name))) or _looks_random(value)


def _long_keys(text: bytes) -> Iterator[int]:
    """Finds long words that have a provider's form, or follow a name such as "api_key"."""
    classes, end = text.translate(_CLASSES), 0
    while (start := classes.find(_LONG_WORD, end)) != -1:
        end = classes.find(b" ", start)  # with none, the search goes on from the last byte
        if classes[start - 1] == _SPACE:  # after "/" or "+", it is part of a path or of an image
            if text[start - 1] == _BACKSLASH:  # its first letter is that of an escape such as \n
                start += 1
            if _is_key(text[max(start - 40, 0) : start], text[start:end]):
                yield start


def _is_key(before: bytes, word: bytes) -> bool:
    is_named = before.rstrip(b"\\\"':= ").lower().endswith((b"key", b"token", b"bearer", b"-\\n"))
    if is_named and (name := _NAME_BEFORE.search(before)):
        # The line break marks it as free text, in which a key must look random, as code does not.
        return holds_key(f"\n{(name[0] + word).decode()}")
    return bool(_ISSUED.match(text := word.decode())) and holds_key(text)


def _short_secrets(text: bytes) -> Iterator[int]:
    """Finds generated secrets in variables of the environment, and in URLs."""
    if b"=" in text:
        for each in _AFTER_NAME.finditer(text):
            name = _NAME_AT_END.search(text, max(each.start() - 60, 0), each.start())
            if name and is_secret_name(name[0].decode()) and _is_generated(each[1]):
                yield each.start(1)
    if b"@" in text:
        for mark in _AFTER_PASSWORD.finditer(text):
            found = _PASSWORD_AT_END.search(text, max(mark.start() - 300, 0), mark.start())
            if found and _is_generated(found[1]):
                yield found.start(1)


def _is_generated(value: bytes) -> bool:
    """Whether a value changes between letters and digits as often as a random one does."""
    text = value.decode(errors="replace")
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", text)
    is_mixed = re.search(r"[0-9]", text) and 3 * len(runs) >= len(text)
    is_written = _MADE_UP.search(text) or _FLAG_OR_CALL.fullmatch(text)
    return bool(is_mixed) and _is_real(text) and not is_written


def _strings(value: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields each string with the keys that lead to it."""
    waiting: list[tuple[tuple[str, ...], Any]] = [((), value)]
    while waiting:
        keys, each = waiting.pop()
        if type(each) is str:
            yield keys, each
        elif type(each) is dict:
            outer = keys[: _MAX_DEPTH_SHOWN - 1]
            waiting += [((*outer, str(key)), inner) for key, inner in reversed(each.items())]
        elif type(each) is list and list(map(type, each)) == [str, str]:
            # A pair can be a header and its value, or a user and a password.
            name = each[0] if is_secret_name(each[0]) and _is_plain(each[0]) else None
            if keys[-1:] == ("auth",):
                name = "password"
            waiting += [((*keys, name) if name else keys, each[1]), (keys, each[0])]
        elif type(each) is list:
            waiting += [(keys, inner) for inner in reversed(each)]


def _in_string(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Yields each credential's sort, after the name that it has inside the text, if any."""
    if _stands_as_secret(name, text):
        yield "", "a key, token or password"
        return
    is_list_of_settings = "\n" not in text and not re.search(r"[^,;:] [^-]", text)
    named = []
    for each in _ASSIGNMENT.finditer(text):
        # Code and prose also have "password: word", so there the value must look random.
        is_setting = is_list_of_settings or bool(each["quote"] and text.startswith("{"))
        value = _SCHEME.sub("", each["value"])
        is_code = "(" in value or "[" in value
        is_odd = _looks_random(value) or bool(each["quote"] and re.search(r"\d", value))
        if _stands_as_secret(each["name"], each["value"]) and (
            is_setting or (is_odd and not is_code)
        ):
            named.append((each["name"].lstrip("-"), "a key, token or password"))
    yield from named
    for user, password in _URL_USER.findall(text):
        if _is_real(unquote(password)) or (len(user) >= 20 and _is_real(user) and "." not in user):
            yield "", "a password or token in a URL"
    if not named and _has_known_form(text):
        yield "", "a key or token"


def _has_known_form(text: str) -> bool:
    """Whether the text holds a private key, a bearer token, or a key as a provider issues it."""
    issued = (each for each in _ISSUED.findall(text) if not _is_words(each))
    bearers = filter(_looks_random, _BEARER.findall(text) + _URL_CODE.findall(text))
    return bool(_PRIVATE_KEY.search(text)) or any(map(_is_real, (*issued, *bearers)))


def _stands_as_secret(name: str, value: str) -> bool:
    if not is_secret_name(name):
        return False
    value = _SCHEME.sub("", value.strip()) if " " in value else value
    is_sure = bool(_SURE_NAME.search(_words(name)))
    is_login = _words(name) == "auth" and re.fullmatch(r"[\w.@-]+:[^\s/]{4,}", value)
    return _is_real(value) and bool(is_sure or is_login or _looks_random(value))


def _is_real(value: str) -> bool:
    """Whether a value is neither masked, a placeholder, a path nor the name of a variable."""
    if _MASK.search(value) or _REFERENCE.search(value) or _VARIABLE.fullmatch(value):
        return False
    is_stand_in = _PLACEHOLDER_WORD.search(value) and _is_words(value)
    return not (is_stand_in or _PLACEHOLDER.fullmatch(value))


def _looks_random(value: str) -> bool:
    """Whether a value is one long run of characters, and no number, word or tokenizer's token."""
    if len(value) < 12 or not re.fullmatch(r"[\w.+/=~:-]+", value, re.ASCII):
        return False
    return bool(re.search(r"[A-Za-z]", value)) and not _is_words(value)


def _is_words(value: str) -> bool:
    """Whether a value reads like a name, such as sk-learn-text-classifier."""
    return all(
        re.fullmatch(r"[A-Z]?[a-z]{0,14}|[A-Z]{1,14}|v?\d{1,2}[a-zA-Z]?", part)
        for part in re.split(r"[-_./: ]", value)
    )


def _is_plain(key: str) -> bool:
    return bool(_PLAIN_KEY.fullmatch(key)) and not _ISSUED.search(key)


def _words(name: str) -> str:
    return _WORD_BREAK.sub("_", name[-100:]).lower().strip("_")
