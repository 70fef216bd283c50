"""Takes the credentials out of URLs, so that a location is safe to show and to store."""

import re

MASK = "***"

_CREDENTIALS = re.compile(
    r"""
      (?<=://) [^/\s:\[]* :  # a user
      (?! \d+[/?] | \d*[.,:;'")]*(?:\s|$) | :\w+:// )  # but not a host and port, or a chain of URLs
      .*? (?=@(?![^/\s]*@))  # the password, whatever it holds
    | (?<=://) (?!localhost:) [^/\s:\[.@]+ : \d+[/?]  # with no dot, that host may be a user
      \S*? (?=@(?![^/\s]*@))
    | (?: (?<=http://) | (?<=https://) ) [^/\s]+ (?=@)  # a token in place of the user
    """,
    re.VERBOSE | re.IGNORECASE,
)
_QUERY = re.compile(r"""(://[^\s?]*\?)\S*[^\s.,:;'")`]""")  # a sentence keeps its punctuation


def redact(text: str) -> str:
    """Masks the password and the query of each URL in a location or a sentence."""
    return _QUERY.sub(rf"\1{MASK}", _CREDENTIALS.sub(MASK, text)) if "://" in text else text
