"""A fitted sequence model, or one in training, as the contents of a model file."""

import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mien.data.schema import Schema
from mien.data.sequences import Layout, blocks
from mien.data.windows import Corpus
from mien.errors import InputError
from mien.inference.choices import check_size
from mien.inference.fitted import Fitted, Tuning
from mien.inference.training import Trainer
from mien.io.model_file import Arrays, read_model, under, unpacking, write_model
from ppl_models import Architecture

SCALING = ("centre", "scale", "covariate_centre", "covariate_scale")


def pack(fitted: Fitted) -> tuple[dict[str, Any], Arrays]:
    schema = fitted.schema
    document: dict[str, Any] = {
        "architecture": asdict(fitted.pair.shape),
        "layout": asdict(schema.layout),
        "classes": schema.classes,
        "tuning": asdict(fitted.tuning),
        "history": fitted.history,
    }
    arrays = {f"weights.{name}": tensor.numpy(force=True) for name, tensor in fitted.pair.state_dict().items()}
    arrays |= {f"scaling.{name}": getattr(schema, name) for name in SCALING}
    if fitted.sampler:
        document["sampler"], more = pack(fitted.sampler)
        arrays |= {f"sampler.{name}": array for name, array in more.items()}
    return document, arrays | {"classes.means": fitted.means, "classes.spread": fitted.spread}


def unpack(document: dict[str, Any], arrays: Arrays, device: str) -> Fitted:
    sizes, layout = document["architecture"], document["layout"]
    shape = Architecture(**sizes | {"n_hidden": tuple(sizes["n_hidden"])})
    weights = {name: torch.tensor(array, device=device) for name, array in under("weights.", arrays).items()}
    # The outline has no storage, so sizes that the file merely claims cost nothing.
    pair = check_size(shape, len(weights.get("classifier.offsets", ())))
    pair.load_state_dict(weights, assign=True)
    layout = Layout(**layout | {name: tuple(layout[name]) for name in ("columns", "covariates")})
    schema = Schema(layout, shape.emission, document["classes"], **under("scaling.", arrays))
    if schema.active.sum() != shape.n_channels or len(schema.classes) != shape.n_classes:
        raise ValueError("its channels or labels do not match its weights")
    tuning = Tuning(**document["tuning"])
    sampler = unpack(document["sampler"], under("sampler.", arrays), device) if "sampler" in document else None
    return Fitted(pair, schema, tuning, arrays["classes.means"], arrays["classes.spread"], document["history"], sampler)


def fingerprint(corpora: list[Corpus], settings: object) -> int:
    """A number that changes with the data or the settings of a run."""
    total = zlib.crc32(repr(settings).encode())
    for corpus in corpora:
        for array, labels, covariates in zip(corpus.arrays, corpus.labels, corpus.covariates):
            total = zlib.crc32(labels.tobytes() + covariates.tobytes(), total)
            for _, block in blocks(array):
                total = zlib.crc32(np.ascontiguousarray(block).data, total)
    return total


def save_checkpoint(path: Path, trainers: list[Trainer], run: int) -> None:
    states = [trainer.state() for trainer in trainers]
    arrays = {
        f"{index}.{name}": tensor.numpy(force=True)
        for index, (tensors, _) in enumerate(states)
        for name, tensor in tensors.items()
    }
    write_model(
        path,
        "checkpoint",
        {"run": run, "seed": trainers[0].settings.seed, "progress": [progress for _, progress in states]},
        arrays,
    )


def read_checkpoint(path: Path, run: int) -> tuple[int, list[tuple[dict[str, torch.Tensor], dict[str, Any]]]]:
    """The seed of an interrupted run, and each trainer's tensors and progress."""
    document, arrays = read_model(path)
    if document.get("kind") != "checkpoint" or document.get("run") != run:
        raise InputError(
            f"{path} is from a run with other data or settings; repeat those, or start afresh without resuming"
        )
    with unpacking(path):
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        return document["seed"], [
            (under(f"{index}.", tensors), progress) for index, progress in enumerate(document["progress"])
        ]
