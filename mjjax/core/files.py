"""Reading users' files, and writing them so that a failure loses nothing."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError

# What reading a damaged or cut-off file can raise; zipfile uses the last for a password.
DAMAGE = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError),
    *(tarfile.TarError, zipfile.BadZipFile, RuntimeError),
)


@contextmanager
def reading(path: Path | str, what: str) -> Iterator[None]:
    """Turns whatever a damaged or wrong file makes its reader raise into an `InputError`."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, MemoryError, *DAMAGE) as error:
        raise InputError(f"{path}: cannot load {what}: {error!s:.200}") from error


def open_npz(path: Path, most: int) -> Any:
    """Its arrays by name, if they unpack to at most so many bytes. Nothing in it is ever run."""
    if not zipfile.is_zipfile(path):
        raise ValueError("it is cut off, or not an .npz" if path.stat().st_size else "it is empty")
    stored = np.load(path, allow_pickle=False)
    if (size := sum(member.file_size for member in stored.zip.infolist())) > most:
        raise ValueError(f"it unpacks to {size >> 30:,} GiB; the limit is {most >> 30:,}")
    return stored


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is completely written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:  # a full disk's names no file
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_npz(path: Path, columns: Mapping[str, tuple[int, Iterable[np.ndarray]]]) -> None:
    """Writes a compressed `.npz` in pieces. A column is its length and its chunks, in order."""
    with (
        replacing(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, (length, chunks) in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                for number, chunk in enumerate(chunks):
                    if number == 0:
                        shape = (length, *chunk.shape[1:])
                        header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
                        np.lib.format.write_array_header_1_0(member, header)
                    member.write(chunk.tobytes())
