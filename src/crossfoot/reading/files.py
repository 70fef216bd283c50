"""Local paths and fsspec URLs behind the same calls.

fsspec is imported only for a URL, to keep it off the start-up path of a local check.
"""

import errno
import hashlib
import os
import posixpath
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

NOT_A_FILE = "It is a pipe, a socket or a device"
_ACCESS_TIMES = ("time", "atime")  # as back ends name them


class Child(NamedTuple):
    path: str
    name: str
    is_folder: bool
    problem: str | None = None  # why it is neither a file nor a folder
    details: str = ""  # what a remote listing says of a file, which changes when the file does


class Version(NamedTuple):
    size: int
    modified: float  # seconds since 1970
    mark: int | str  # a ctime, an ETag or the like: it changes even if the size and date do not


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


def sha256(path: str) -> str:
    with open_binary(path) as file:
        return Hashed(file).sha256()


def version(path: str) -> Version:
    if not is_url(path):
        status = os.stat(path)
        return Version(status.st_size, status.st_mtime, status.st_ctime_ns)
    filesystem, inner = _remote(path)
    modified = 0.0
    with suppress(NotImplementedError):  # HTTP, for one, gives no time
        modified = filesystem.modified(inner).timestamp()
    info = filesystem.info(inner)
    return Version(info["size"] or 0, modified, _details(info))


def is_folder(path: str) -> bool:
    """Raises FileNotFoundError if there is nothing at the path."""
    if not is_url(path):
        os.stat(path)
        return os.path.isdir(path)
    filesystem, inner = _remote(path)
    return bool(filesystem.info(inner)["type"] == "directory")


def children(folder: str) -> list[Child]:
    """Lists the files and folders in a folder. Pipes are left out, since opening one can hang."""
    return [child for child in entries(folder) if not child.problem]


def entries(folder: str) -> list[Child]:
    """Lists all that a folder holds, by name. A folder that is not there holds nothing."""
    try:
        if not is_url(folder):
            with os.scandir(folder) as found:
                return sorted(map(_local_child, found))
        filesystem, inner = _remote(folder)
        listed = filesystem.ls(inner, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []
    within = (each for each in listed if each["name"].rstrip("/") != inner.rstrip("/"))
    return sorted({_remote_child(folder, each) for each in within})


def entries_under(top: str) -> dict[str, list[Child]] | None:
    """Lists every folder's entries with one request. Returns None outside object storage."""
    if not is_url(top) or top.startswith("http"):
        return None
    filesystem, inner = _remote(top)
    if not filesystem.async_impl:
        return None
    folders: dict[str, list[Child]] = {}
    for name, info in sorted(filesystem.find(inner, withdirs=True, detail=True).items()):
        if (relative := name.removeprefix(inner.rstrip("/")).strip("/")) and name[-1] != "/":
            folder = parent(join(top, relative))
            folders.setdefault(folder, []).append(_remote_child(folder, info))
    return folders


def _remote_child(folder: str, info: dict[str, Any]) -> Child:
    name = posixpath.basename(info["name"].rstrip("/"))
    if info["type"] == "directory":
        return Child(join(folder, name), name, True)
    return Child(join(folder, name), name, False, details=_details(info))


def _details(info: dict[str, Any]) -> str:
    return " ".join(str(info[key]) for key in sorted(info) if key not in _ACCESS_TIMES)


def _local_child(entry: os.DirEntry[str]) -> Child:
    """Describes a folder's entry. A broken link counts as a file, so that opening it fails."""
    try:
        is_special = not (entry.is_dir() or entry.is_file()) and os.path.exists(entry)
        return Child(entry.path, entry.name, entry.is_dir(), NOT_A_FILE if is_special else None)
    except OSError as error:  # such as a link to itself
        return Child(entry.path, entry.name, False, reason(error))


def reason(error: Exception) -> str:
    """Says why a file is out of reach, without the error's text, which can quote credentials."""
    number = getattr(error, "errno", 0)
    return os.strerror(number) if number in errno.errorcode else type(error).__name__


def join(folder: str, name: str) -> str:
    return posixpath.join(folder, name) if is_url(folder) else os.path.join(folder, name)


def parent(path: str) -> str:
    """Returns the folder that holds a path. The top of a store is its own parent."""
    if not is_url(path):
        return os.path.normpath(os.path.join(path, os.pardir))
    scheme, _, inner = path.rstrip("/").rpartition("://")
    return f"{scheme}://{posixpath.dirname(inner) or inner}"
