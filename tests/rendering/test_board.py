"""The board of `crossfoot status`."""

import pytest

from crossfoot.rendering import board
from crossfoot.reports.board import Board, Subject


def shown(format, *columns):
    rows = [
        Subject(sut="m", benchmark="eggs", state="ready", reason="Passed.", column=it, report=it)
        for it in columns
    ]
    return board.render(Board(ready=True, rows=rows, release="spring"), format)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_two_columns_of_one_task_are_told_apart(format):
    both = shown(format, "Cold eggs", "Warm eggs")
    assert ("Cold eggs" in both, "Warm eggs" in both) == (True, True)
    assert "Cold eggs" not in shown(format, "Cold eggs")
