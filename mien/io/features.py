"""Features written block by block, so that they never need to fit in memory."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from coding.team import Team
from mien.io.files import atomic

BLOCK_CELLS = 2**23


def write_features(
    path: Path, ids: np.ndarray, width: int, encode: Callable[[np.ndarray], np.ndarray], team: Team
) -> None:
    """A .npy file, or a .npz file that also has the ids. Every process encodes its share, and the leader writes."""

    def blocks() -> Iterator[np.ndarray]:
        for rows in np.array_split(np.arange(len(ids)), -(-len(ids) * width // max(BLOCK_CELLS, width))):
            block = np.zeros((len(rows), width), "<f4")
            mine = team.share(len(rows))
            if len(rows[mine]):
                block[mine] = encode(rows[mine])
            yield team.total(block)

    if not team.leads:
        for _ in blocks():
            pass
        return
    with atomic(path) as partial, ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(partial.open("wb"))
        if path.suffix.lower() == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            with archive.open("ids.npy", "w", force_zip64=True) as member:
                np.save(member, ids)
            file = stack.enter_context(archive.open("features.npy", "w", force_zip64=True))
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (len(ids), width)})
        for block in blocks():
            file.write(block.tobytes())
