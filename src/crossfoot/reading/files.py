"""Local paths and fsspec URLs behind the same three calls.

fsspec is imported only for a URL, to keep it off the start-up path of a local check.
"""

import hashlib
import os
import posixpath
from typing import Any, BinaryIO, NamedTuple


class Child(NamedTuple):
    path: str
    name: str
    is_folder: bool


def is_url(path: str) -> bool:
    return "://" in path


def _remote(url: str) -> tuple[Any, str]:
    from fsspec.core import url_to_fs

    filesystem, path = url_to_fs(url)
    filesystem.invalidate_cache()  # a sweep must see files that appeared since it last looked
    return filesystem, path


def open_binary(path: str) -> BinaryIO:
    if not is_url(path):
        return open(path, "rb")
    filesystem, inner = _remote(path)
    file: BinaryIO = filesystem.open(inner, "rb")
    return file


class Hashed:
    """Hashes a file as it is read, so that the digest is of the very bytes that were checked."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hash = file, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._hash.update(data)
        return data

    def sha256(self) -> str:
        """Reads what is left."""
        while self.read(2**20):
            pass
        return self._hash.hexdigest()


def is_folder(path: str) -> bool:
    """Raises FileNotFoundError if there is nothing at the path."""
    if not is_url(path):
        os.stat(path)
        return os.path.isdir(path)
    filesystem, inner = _remote(path)
    return bool(filesystem.info(inner)["type"] == "directory")


def children(folder: str) -> list[Child]:
    """What a folder holds, by name. A folder that is not there holds nothing."""
    try:
        if is_url(folder):
            filesystem, inner = _remote(folder)
            listed = filesystem.ls(inner, detail=True)
            found = {
                posixpath.basename(each["name"].rstrip("/")): each["type"] == "directory"
                for each in listed
                if each["name"].rstrip("/") != inner.rstrip("/")
            }
        else:
            with os.scandir(folder) as entries:
                found = {entry.name: entry.is_dir() for entry in entries}
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [Child(join(folder, name), name, found[name]) for name in sorted(found)]


def join(folder: str, name: str) -> str:
    return posixpath.join(folder, name) if is_url(folder) else os.path.join(folder, name)


def parent(path: str) -> str:
    """The folder that holds a path. The top of a store is its own parent."""
    if not is_url(path):
        return os.path.normpath(os.path.join(path, os.pardir))
    scheme, _, inner = path.rstrip("/").rpartition("://")
    return f"{scheme}://{posixpath.dirname(inner) or inner}"
