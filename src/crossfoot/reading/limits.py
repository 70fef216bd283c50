"""What Crossfoot refuses to read. Each limit is well above any real run."""

MAX_LINE_BYTES = 8 * 2**20
MAX_TEXT_BYTES = 8 * 2**30
MAX_LINES = 4_000_000
MAX_DAMAGED_LINES = 10_000
MAX_NESTING = 200
MAX_ITEMS = 400_000
MAX_ITEM_ROWS = 4_000_000  # item entries, and the votes of ensemble members within them
MAX_RUN_ROWS = 100_000  # entries about the run and its scores, and the uids that they list
MAX_NAMES = 1_000  # distinct benchmarks, SUTs, tests, hazards, annotators or members
MAX_RECORD_BYTES = 16 * 2**20
MAX_EXPORT_BYTES = 256 * 2**20


class Refused(Exception):
    """The file is not a journal, or is beyond a limit. The message says which."""
