"""A run in training, as a file that it can go on from."""

import json
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mien.core.trainer import Progress, Trainer
from mien.data.sequences import blocks
from mien.data.windows import Corpus
from mien.errors import InputError
from mien.storage.model_file import plain, read_model, under, unpacking, write_model
from mien.storage.old.checkpoints import settings_text

State = tuple[dict[str, torch.Tensor], dict[str, Any]]
"""A trainer's tensors and progress."""


@dataclass(frozen=True)
class Checkpoint:
    """A file, and the data and the settings of the run that may use it."""

    path: Path
    corpora: list[Corpus]
    settings: dict[str, Any]

    def save(self, trainers: list[Trainer]) -> None:
        states = list(map(_state, trainers))
        arrays = dict[str, np.ndarray]()
        for index, (tensors, _) in enumerate(states):
            arrays |= {f"{index}.{name}": tensor.numpy(force=True) for name, tensor in tensors.items()}
        document = self._identity | {"seed": trainers[0].settings.seed, "progress": [state[1] for state in states]}
        write_model(self.path, "checkpoint", document, arrays)

    def read(self) -> tuple[int, list[State]]:
        """The seed of the interrupted run, and each trainer's state."""
        document, arrays = read_model(self.path)
        if document.get("kind") != "checkpoint" or not self._is_same_run(document):
            raise InputError(
                f"{self.path} is from a run with other data or settings; repeat those, or start afresh without resuming"
            )
        with unpacking(self.path):
            tensors = {name: torch.tensor(array) for name, array in arrays.items()}
            states = [(under(f"{n}.", tensors), progress) for n, progress in enumerate(document["progress"])]
            return document["seed"], states

    @cached_property
    def _identity(self) -> dict[str, Any]:
        corpus = self.corpora[0]
        local = (times.local.astype("datetime64[us]" if corpus.is_dated else float) for times in corpus.times)
        options = self.settings | {"times": zlib.crc32(b"".join(times.tobytes() for times in local))}
        as_stored = json.loads(json.dumps(options, default=plain))
        return {"run": self._checksum(""), "options": as_stored, "run_covers_settings": False}

    def _is_same_run(self, document: dict[str, Any]) -> bool:
        run = self._identity["run"]
        options = self._identity["options"]
        if document["run_covers_settings"]:
            run = self._checksum(settings_text(self.settings))
        return document["run"] == run and options | document["options"] == options

    def _checksum(self, opening: str) -> int:
        total = zlib.crc32(opening.encode())
        for corpus in self.corpora:
            for array, labels, covariates in zip(corpus.arrays, corpus.labels, corpus.covariates):
                total = zlib.crc32(labels.tobytes() + covariates[:, : corpus.schema.n_given].tobytes(), total)
                for _, block in blocks(array):
                    total = zlib.crc32(np.ascontiguousarray(block).data, total)
        return total


def _state(trainer: Trainer) -> State:
    """Everything that `restore` needs to go on as if training had not stopped."""
    tensors = {
        f"{role}.{name}": tensor
        for role in ("pair", "averaged", "best")
        for name, tensor in getattr(trainer, role).state_dict().items()
    }
    for index, moments in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"adam.{index}.{name}": tensor for name, tensor in moments.items()}
    return tensors, asdict(trainer.progress)


def can_restore(trainer: Trainer, tensors: dict[str, Tensor]) -> bool:
    """Whether the tensors are those of this network, around the same linear start. The classifier may differ."""
    fresh = {f"pair.{name}": tensor.cpu() for name, tensor in trainer.pair.state_dict().items()}
    if any(_shapes(fresh, part) != _shapes(tensors, part) for part in ("pair.model.", "pair.guide.")):
        return False
    return all(fresh[name].allclose(tensors[name], 0.05, 0.01) for name in fresh if name.endswith("dynamics.scale"))


def restore(trainer: Trainer, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
    # An earlier release's classifier reads other features. The new one, at its closed-form start, takes its place.
    current = {f"pair.{name}": tensor for name, tensor in trainer.pair.state_dict().items()}
    is_other = _shapes(current, "pair.classifier.") != _shapes(tensors, "pair.classifier.")
    for role in ("pair", "averaged", "best"):
        for name, part in getattr(trainer, role).named_children():
            if not (is_other and name == "classifier"):
                part.load_state_dict(under(f"{role}.{name}.", tensors))
    fresh = set(trainer.pair.classifier.parameters()) if is_other and trainer.pair.classifier else set()
    ordered = [parameter for group in trainer.optimiser.param_groups for parameter in group["params"]]
    moments = {at: under(f"adam.{at}.", tensors) for at, parameter in enumerate(ordered) if parameter not in fresh}
    trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": moments})
    trainer.progress = Progress(**progress)


def _shapes(tensors: dict[str, Tensor], prefix: str) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items() if name.startswith(prefix)}
