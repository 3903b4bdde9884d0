"""The text files that a user names: alone, compressed, or in folders and archives."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple, NoReturn

from .errors import InputError
from .files import DAMAGE

LONGEST_LINE = 1 << 24
_DEEPEST = 3  # archives within archives
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARCHIVE = re.compile(r"\.(zip|tgz|tbz2|txz|tar(\.gz|\.bz2|\.xz)?)$", re.IGNORECASE)
_SUFFIXES = {".txt", ".json", ".jsonl", ".ndjson", ".log", "", *_OPENERS}


class Source(NamedTuple):
    """A text file, perhaps compressed. One in an archive can be read only until the next."""

    name: str
    open: Callable[[], Any]  # gives a binary stream

    def lines(self) -> Iterator[str]:
        opener = _OPENERS.get(PurePath(self.name).suffix.lower())
        with self.open() as stored:
            raw = opener(stored) if opener else stored
            if b"\0" in raw.peek(16)[:16]:
                raise InputError("it is not UTF-8 text, nor a known archive by its name")
            # Only fan names are ever outside ASCII, and nothing relies on them.
            text = io.TextIOWrapper(raw, encoding="utf-8-sig", errors="replace")
            for line in iter(partial(text.readline, LONGEST_LINE), ""):
                if len(line) == LONGEST_LINE:
                    raise InputError(
                        f"a line is longer than the limit of {LONGEST_LINE:,} characters"
                    )
                yield line


def sources(paths: Iterable[Path]) -> Iterator[Source]:
    """The files named, and the record-like files in the folders and archives named, in order."""
    paths = list(paths)
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    for path in paths:
        if path.is_dir():
            inside = (file for file in sorted(path.rglob("*")) if file.is_file())
            yield from sources(file for file in inside if _may_hold_records(file.relative_to(path)))
        else:
            yield from _unpacked(Source(str(path), partial(path.open, "rb")), 0)


def _unpacked(source: Source, depth: int) -> Iterator[Source]:
    if not _ARCHIVE.search(source.name):
        yield source
        return
    try:
        if depth == _DEEPEST:
            raise InputError(f"the limit is {_DEEPEST} archives within one another")
        members = _in_zip if source.name.lower().endswith(".zip") else _in_tar
        with source.open() as stream, tempfile.TemporaryFile() if depth else stream as seekable:
            if depth:  # seeking back in a compressed stream would read it from its start
                shutil.copyfileobj(stream, seekable)
                seekable.seek(0)
            for name, opener in members(seekable):
                if _may_hold_records(PurePath(name)):
                    yield from _unpacked(Source(f"{source.name}/{name}", opener), depth + 1)
    except (ValueError, *DAMAGE) as error:  # reported in its place, so that other files are read
        yield Source(source.name, partial(_refuse, error))


def _in_zip(stream: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    with zipfile.ZipFile(stream) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.filename.endswith("/"):
                yield member.filename, partial(archive.open, member)


def _in_tar(stream: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """In its own order, since it cannot seek cheaply."""
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            if member.isfile() or member.islnk():
                yield member.name, partial(archive.extractfile, member)
        # tarfile takes a cut-off or damaged header for the end.
        archive.fileobj.seek(archive.offset)
        rest = archive.fileobj.read(1 << 20)
        if any(rest) or len(rest) < tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it stops early")


def _refuse(error: Exception) -> NoReturn:
    if isinstance(error, InputError):
        raise error
    raise InputError(f"the archive is damaged or cut off ({str(error).partition(chr(10))[0]})")


def _may_hold_records(path: PurePath) -> bool:
    hidden = any(part.startswith(".") and part != ".." for part in path.parts)
    readable = path.suffix.lower() in _SUFFIXES or bool(_ARCHIVE.search(path.name))
    return readable and not hidden and "readme" not in path.name.lower()


def fingerprint(paths: Iterable[Path], apart_from: Path) -> str | None:
    """A digest of the sources that are outside a folder, or None if there are none."""
    digests = []
    for source in sources(paths):
        if not Path(source.name).resolve().is_relative_to(apart_from.resolve()):
            digests.append(b"unreadable")  # which its reader will say
            with suppress(InputError, *DAMAGE), source.open() as stream:
                digests[-1] = hashlib.file_digest(stream, "sha256").digest()
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16] if digests else None
