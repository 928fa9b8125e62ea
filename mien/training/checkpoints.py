"""A run in training, as a file that it can go on from."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mien.data.sequences import blocks
from mien.data.windows import Corpus
from mien.errors import InputError
from mien.storage.model_file import read_model, under, unpacking, write_model
from mien.training.trainer import Trainer


def fingerprint(corpora: list[Corpus], settings: object) -> int:
    """A number that changes with the data or the settings of a run."""
    total = zlib.crc32(repr(settings).encode())
    for corpus in corpora:
        for array, labels, covariates in zip(corpus.arrays, corpus.labels, corpus.covariates):
            total = zlib.crc32(labels.tobytes() + _given(corpus, covariates).tobytes(), total)
            for _, block in blocks(array):
                total = zlib.crc32(np.ascontiguousarray(block).data, total)
    return total


def time_sum(corpus: Corpus) -> int:
    """A number that changes with the data's times."""
    local = (times.local.astype("datetime64[us]" if corpus.is_dated else float) for times in corpus.times)
    return zlib.crc32(b"".join(own.tobytes() for own in local))


def _given(corpus: Corpus, covariates: np.ndarray) -> np.ndarray:
    return covariates[:, : corpus.schema.n_given]


def save_checkpoint(path: Path, trainers: list[Trainer], run: int, options: dict[str, Any]) -> None:
    states = [trainer.state() for trainer in trainers]
    arrays = {
        f"{index}.{name}": tensor.numpy(force=True)
        for index, (tensors, _) in enumerate(states)
        for name, tensor in tensors.items()
    }
    write_model(
        path,
        "checkpoint",
        {
            "run": run,
            "options": options,
            "seed": trainers[0].settings.seed,
            "progress": [progress for _, progress in states],
        },
        arrays,
    )


def read_checkpoint(
    path: Path, run: int, options: dict[str, Any]
) -> tuple[int, list[tuple[dict[str, torch.Tensor], dict[str, Any]]]]:
    """The seed of an interrupted run, and each trainer's tensors and progress."""
    document, arrays = read_model(path)
    if document.get("kind") != "checkpoint" or document["run"] != run or options | document["options"] != options:
        raise InputError(
            f"{path} is from a run with other data or settings; repeat those, or start afresh without resuming"
        )
    with unpacking(path):
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        return document["seed"], [
            (under(f"{index}.", tensors), progress) for index, progress in enumerate(document["progress"])
        ]
