"""The model file: safetensors, with one JSON document in its metadata. See docs/model-file.md."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mien.errors import InputError
from mien.io.files import PathLike, atomic, existing, reading
from mien.storage.migrations import Arrays, migrate

FORMAT_VERSION = 6


def write_model(path: PathLike, kind: str, document: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    # The numpy writer of safetensors scrambles an array that is not contiguous.
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps({"kind": kind, **document}, default=plain)
    metadata = {
        "format": "mien",
        "version": str(FORMAT_VERSION),
        "document": text,
        "crc32": _checksum(text, contiguous),
    }
    with atomic(path) as partial:
        partial.write_bytes(save(contiguous, metadata))


def read_model(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    path = existing(path)
    with reading(path), path.open("rb") as file:
        opening = file.read(9)
    if opening[8:] != b"{" and opening.startswith((b"\x80", b"PK")):
        raise InputError(f"{path} is a pickle or a zip archive, not a mien model; pickles are never opened")
    try:
        with safe_open(path, "numpy") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("format") != "mien":
                raise InputError(f"{path} is a safetensors file, but not a mien model")
            if metadata.get("version") not in [str(number) for number in range(1, FORMAT_VERSION + 1)]:
                raise InputError(
                    f"{path} has format version {metadata.get('version')}, "
                    f"newer than this release's {FORMAT_VERSION}; upgrade mien"
                )
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path} is cut off, damaged or not a mien model ({error})") from error
    text = metadata.get("document", "")
    if metadata.get("crc32") != _checksum(text, arrays):
        raise InputError(f"{path} is damaged: its checksum does not match its contents")
    with unpacking(path):
        document = dict(json.loads(text))
        migrate(document, arrays, int(metadata["version"]))
    return document, arrays


def is_model(path: Path) -> bool:
    """Whether a file opens as one of ours does, even if it is damaged further on."""
    with reading(path), path.open("rb") as file:
        return file.read(24)[8:].startswith(b'{"__metadata__"') and b'"format":"mien"' in file.read(2**26)


@contextmanager
def unpacking(path: PathLike) -> Iterator[None]:
    """Blame the file for contents that do not make a model."""
    try:
        yield
    except (LookupError, TypeError, ValueError, RuntimeError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} does not hold a valid model: {error}") from error


def under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `under`."""
    return {prefix + name: array for name, array in arrays.items()}


def _checksum(text: str, arrays: Arrays) -> str:
    total = zlib.crc32(text.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), total))
    return str(total)


def plain(value: Any) -> Any:
    """NumPy values as JSON. A random generator has no stored form."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else None
