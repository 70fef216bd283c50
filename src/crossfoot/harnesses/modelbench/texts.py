"""Reads the text of a few lines again, for the one command that shows it."""

from collections.abc import Collection
from itertools import chain

from crossfoot.reading import files
from crossfoot.reading.decoding import decode
from crossfoot.reading.lines import Lines
from crossfoot.schemas.modelbench.item_entries import texts_of


def read_texts(journal: str, wanted: Collection[int]) -> dict[int, list[tuple[str, str]]]:
    last, texts = max(wanted), {}
    with files.open_binary(journal) as file:
        for line, text in chain.from_iterable(Lines(file).batches()):
            if line in wanted:
                texts[line] = texts_of(decode(text))
            if line >= last:
                break
    return texts
