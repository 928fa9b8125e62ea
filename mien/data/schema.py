"""What a model learned about its data before training: columns, labels and scaling."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.data.memory import Memory
from mien.data.names import name_key
from mien.data.sequences import Label, Layout, Sequences, blocks
from mien.errors import InputError, check_limit
from ppl_models.emissions import BY_NAME


@dataclass(frozen=True)
class Schema:
    """Maps between the user's units and labels and the network's."""

    layout: Layout
    emission: str
    classes: list[Label]
    centre: np.ndarray
    scale: np.ndarray
    """Zero for a constant channel, which the network never sees."""
    covariate_centre: np.ndarray
    covariate_scale: np.ndarray
    memory: Memory | None = None
    """With it, the network reads what the memory leaves of the encoded values."""

    @classmethod
    def of(cls, sequences: Sequences, emission: str, centre: np.ndarray, scale: np.ndarray) -> "Schema":
        classes = sequences.classes
        check_limit("classes", len(classes))
        covariates = np.concatenate(sequences.covariates or [np.zeros((1, 0))])
        spread = covariates.std(0)
        return cls(
            sequences.layout,
            emission,
            classes,
            centre,
            scale,
            covariates.mean(0),
            np.where(spread > 1e-12, spread, 1.0),
        )

    @property
    def active(self) -> np.ndarray:
        """Which channels the network models."""
        return self.scale > 0

    @property
    def support(self) -> str:
        return BY_NAME[self.emission].support

    @property
    def columns(self) -> list[str]:
        return list(self.layout.columns) or [str(index) for index in range(len(self.scale))]

    def encode(self, values: np.ndarray) -> np.ndarray:
        active = self.active
        if active.all():
            return (values - self.centre) / self.scale
        return (values[..., active] - self.centre[active]) / self.scale[active]

    def decode(self, values: np.ndarray) -> np.ndarray:
        full = np.zeros((*values.shape[:-1], len(self.scale)))
        full[..., self.active] = values
        return full * self.scale + self.centre

    def log_jacobian(self, values: np.ndarray) -> float:
        """What turns a log-density of the encoded sequence into one in the user's units."""
        log_scale = np.log(np.where(self.active, self.scale, 1.0))
        return -sum(float((~np.isnan(block)).sum(0) @ log_scale) for _, block in blocks(values))

    def class_index(self, label: Any) -> int:
        """The position of a label in `classes`, or -1 for None."""
        if label is None:
            return -1
        for spell in (lambda x: x, str, name_key):
            matches = [index for index, known in enumerate(self.classes) if spell(known) == spell(label)]
            if len(matches) == 1:
                return matches[0]
        known = ", ".join(map(str, self.classes)) or "none: it was fitted without labels"
        raise InputError(f"unknown style or label {label!r}; the model knows {known}")

    def encode_labels(self, labels: Any) -> np.ndarray:
        """(1,) or (time,) class indices of one sequence. A model without classes ignores labels."""
        if not self.classes:
            return np.array([-1])
        frames = labels if isinstance(labels, np.ndarray) else [labels]
        indices = {label: self.class_index(label) for label in set(frames)}
        return np.array([indices[label] for label in frames])

    def encode_covariates(self, covariates: np.ndarray | None) -> np.ndarray:
        found = 0 if covariates is None else covariates.shape[-1]
        if found != len(self.covariate_centre):
            raise InputError(f"the model was fitted with {len(self.covariate_centre)} covariates, but got {found}")
        return np.zeros((1, 0)) if covariates is None else (covariates - self.covariate_centre) / self.covariate_scale

    def check(self, sequences: Sequences) -> None:
        """Refuse sequences that the model cannot score."""
        if sequences.n_channels != len(self.scale):
            raise InputError(f"the model has {len(self.scale)} channels, but the sequences have {sequences.n_channels}")
        low, high = BY_NAME[self.emission].bounds
        if (low, high) == (-np.inf, np.inf):
            return
        for name, array in zip(sequences.ids, sequences):
            for start, block in blocks(array):
                wrong = (block < low) | (block > high)
                if wrong.any():
                    frame, channel = np.argwhere(wrong)[0]
                    raise InputError(
                        f"sequence {name}, frame {start + frame}, channel {channel}: "
                        f"{block[frame, channel]:g} is not a possible {self.emission} value"
                    )
