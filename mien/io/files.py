"""What every reader and writer shares: text, folders, errors that name the file, and atomic writes."""

import bz2
import gzip
import lzma
import os
import secrets
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import numpy as np
import psutil
from bs4 import UnicodeDammit

from mien.data.names import natural_order
from mien.errors import LIMITS, InputError, check_limit
from mien.io.options import listed

PathLike = str | os.PathLike[str]
PARTIAL = ".mien-partial-"


def _decoded(data: bytes) -> UnicodeDammit:
    return UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252"])


def read_text(path: Path) -> str:
    """A file saved as UTF-8, Windows-1252, or UTF-16 with a byte-order mark."""
    with reading(path):
        return text_of(path.read_bytes())


def text_of(data: bytes) -> str:
    return _decoded(data).unicode_markup or ""


def read_unpacked(path: Path) -> bytes:
    """A file's bytes, unpacked if its suffix is that of a compression."""
    failures = ValueError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError
    suffix = ".tar" if path.stem.lower().endswith(".tar") else path.suffix.lower()
    with reading(path, *failures):
        if suffix not in UNPACKERS:
            return path.read_bytes()
        with UNPACKERS[suffix](path) as opened:
            blocks = list(islice(iter(lambda: opened.read(2**20), b""), LIMITS["megabytes in a compressed table"] + 1))
    check_limit("megabytes in a compressed table", len(blocks), str(path))
    return b"".join(blocks)


@contextmanager
def _only_member(path: Path) -> Iterator[Any]:
    is_zip = path.suffix.lower() == ".zip"
    with zipfile.ZipFile(path) if is_zip else tarfile.open(path) as archive:
        names = archive.namelist() if isinstance(archive, zipfile.ZipFile) else archive.getnames()
        names = [name for name in names if PurePosixPath(name).suffix and not _is_hidden(PurePosixPath(name))] or names
        if len(names) != 1:
            raise InputError(
                f"{path} holds {len(names)} files ({listed(names)}); unpack it, and name one or the folder"
            )
        yield archive.open(names[0]) if isinstance(archive, zipfile.ZipFile) else archive.extractfile(names[0])


UNPACKERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".tar": _only_member,
}


def _is_hidden(name: PurePath) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in name.parts)


def encoded_like(path: Path, text: str) -> bytes:
    """`text` with the encoding and the byte-order mark of this file."""
    original = _decoded(data := path.read_bytes())
    return data[: len(data) - len(original.markup)] + text.encode(original.original_encoding or "utf-8")


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, stripped, after its place for use in a message."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if stripped := line.strip():
            yield f"{path}, line {number}", stripped


def numbers(words: list[str], count: int, place: str, gaps: bool = False) -> np.ndarray:
    """Exactly `count` finite numbers, with a decimal point or comma. With `gaps`, nan is one too."""
    if len(words) != count:
        raise InputError(f"{place}: expected {count} values, found {len(words)}")
    try:
        values = np.array([float(word.replace(",", ".")) for word in words])
    except ValueError as error:
        raise InputError(f"{place}: {str(error)[:100]}") from error
    if not ((np.abs(values) < 1e15) | (gaps & np.isnan(values))).all():
        raise InputError(f"{place}: a value is not finite, or is absurdly large")
    return values


@contextmanager
def reading(path: object, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read a file into one message that names it."""
    caught: tuple[type[BaseException], ...] = (OSError, *failures)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def existing(path: PathLike) -> Path:
    expanded = Path(path).expanduser()
    if not expanded.exists():
        raise InputError(f"{expanded} does not exist")
    return expanded


def files_in(path: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """The file itself, or a folder's files at any depth in natural order, without hidden ones."""
    if not path.is_dir():
        return [path] if suffixes is None or path.suffix.lower() in suffixes else []
    candidates = (file for file in path.rglob("*") if suffixes is None or file.suffix.lower() in suffixes)
    shown = (file for file in candidates if file.is_file() and not _is_hidden(file.relative_to(path)))
    return sorted(shown, key=natural_order)


def is_about_the_data(file: Path) -> bool:
    is_notice = file.stem.lower() in ("readme", "license", "licence", "copying", "thumbs", "desktop")
    return is_notice or file.suffix == ".mien"


def left_out(root: Path, files: Iterable[Path], used: Iterable[Path], what: str) -> list[str]:
    """A note on the files of a folder that were not read, if there are any."""
    taken = set(used)
    names = [name_in(root, file) for file in files if file not in taken and not is_about_the_data(file)]
    return [f"left out {len(names)} file(s) not read as {what}: {listed(names, 10)}"] if names else []


def name_in(root: Path, file: Path) -> str:
    """A file's id: its path below the folder that was asked for."""
    return file.relative_to(root).as_posix() if root.is_dir() else file.name


def check_writable(path: PathLike) -> Path:
    """Notice an output that cannot be written before the work for it starts."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder; give a file name")
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise InputError(f"{target} is read-only; choose another name, or make it writable")
    try:
        # Not tempfile: on Windows it tries a denied folder 2^31 times.
        probe = _beside(target.resolve())
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}") from error
    return target


def _beside(target: Path) -> Path:
    return target.with_name(f"{PARTIAL}{os.getpid()}-{secrets.token_hex(4)}{target.suffix}")


def _clear_leftovers(folder: Path) -> None:
    """Remove the partial files of processes that were killed as they wrote."""
    for file in folder.glob(f"{PARTIAL}*-*"):
        process = file.name.removeprefix(PARTIAL).partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            file.unlink(missing_ok=True)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path`, which replaces it only once it is complete."""
    target = check_writable(path).resolve()
    partial = _beside(target)
    try:
        _clear_leftovers(target.parent)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)
