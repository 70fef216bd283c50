"""What Crossfoot refuses to read of any file. Each limit is well above any real run."""

MAX_LINE_BYTES = 8 * 2**20
MAX_TEXT_BYTES = 8 * 2**30
MAX_WINDOW_BYTES = 512 * 2**20  # of the text that zstd keeps to refer back to
MAX_LINES = 4_000_000


class Refused(Exception):
    """The file is not a journal, or is beyond a limit. The message says which."""


def require(count: int, most: int, what: str) -> None:
    if count > most:
        raise Refused(f"The file has over {most:,} {what}.")
