"""The `crossfoot` program."""

import atexit
import os
import sys

from crossfoot.cli import main


def run() -> None:
    """Ends without taking pandas' modules apart, which would be a twentieth of a small check.

    Python joins the threads and calls the other exit handlers first: this one is the oldest.
    """
    code: object = None

    @atexit.register
    def end() -> None:
        if isinstance(code, int):
            if sys.stdout:  # None if the caller closed it
                sys.stdout.flush()
            os._exit(code)

    try:
        main(prog_name="crossfoot")
    except SystemExit as stop:
        code = stop.code
        raise


if __name__ == "__main__":
    run()
