"""What a model learned about its data before training: columns, labels and scaling."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mien.data.calendar import Calendar
from mien.data.names import name_key
from mien.data.scalings import Constants, Counting, Scaling
from mien.data.sequences import Label, Layout, Sequences, blocks
from mien.data.time_axis import TimeAxis, Times
from mien.data.transforms import Transform, Transforms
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
    steps: tuple[Transform, ...] = ()
    """The transforms, where they are more than `plain_steps`."""
    calendar: Calendar = field(default_factory=Calendar)
    extremes: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))
    """(2, channel): for tables and arrays, round numbers just around the values of training."""
    covariate_range: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))
    """(2, covariate): the same for the user's covariates."""
    gives_way: bool = False
    """Whether the kind of model was only a guess from the data, which gives way to data of another kind."""

    @classmethod
    def of(cls, sequences: Sequences, emission: str, centre: np.ndarray, scale: np.ndarray) -> "Schema":
        classes = sequences.classes
        check_limit("classes", len(classes))
        covariates = np.concatenate(sequences.covariates or [np.zeros((1, 0))])
        spread = np.where(covariates.std(0) > 1e-12, covariates.std(0), 1.0)
        schema = cls(sequences.layout, emission, classes, centre, scale, covariates.mean(0), spread)
        return replace(schema, covariate_range=round_range(covariates.min(0), covariates.max(0)))

    @property
    def active(self) -> np.ndarray:
        """Which channels the network models."""
        return self.scale > 0

    @property
    def plain_steps(self) -> tuple[Transform, ...]:
        """The transforms that do what `encode` does."""
        if self.support in ("binary", "tally"):
            return (Counting(self.centre, self.scale, np.array(float(BY_NAME[self.emission].bounds[1]))),)
        active = self.active
        follows = np.array(self.layout.kind != "motion")
        return Constants(~active, self.centre[~active], follows), Scaling(self.centre[active], self.scale[active])

    @cached_property
    def transforms(self) -> Transforms:
        """From the user's values to the network's frames."""
        return Transforms(self.steps or self.plain_steps)

    @cached_property
    def category_sizes(self) -> np.ndarray:
        """For each of the user's covariates, the number of its categories, or 0 if it is a number."""
        categories = self.layout.details.get("categories", {})
        names = self.layout.covariates if categories else [""] * len(self.covariate_centre)
        return np.array([len(categories.get(name, ())) for name in names], int)

    @property
    def local_axis(self) -> TimeAxis:
        """The clock of a model that was fitted with dates, without its zone."""
        return TimeAxis(*self.layout.details["clock"])._replace(zone=None)

    def times_from(self, start: np.ndarray | None, first: int, stop: int) -> np.ndarray | None:
        """The local times so many steps after the (1,) `start`, where there is a calendar to read them."""
        if start is None or not self.calendar.width:
            return None
        return self.local_axis.after(Times(start), np.arange(first, stop)).local

    @property
    def n_given(self) -> int:
        """How many of the encoded covariates come from the user's. The calendar's follow them."""
        return int(self.category_sizes.clip(1).sum())

    @property
    def n_covariates(self) -> int:
        return self.n_given + self.calendar.width

    @property
    def support(self) -> str:
        return BY_NAME[self.emission].support

    @property
    def columns(self) -> list[str]:
        return list(self.layout.columns) or [str(index) for index in range(len(self.scale))]

    @property
    def covariate_names(self) -> list[str]:
        return list(self.layout.covariates) or [str(index) for index in range(len(self.covariate_centre))]

    @property
    def has_seasons(self) -> bool:
        return self.transforms.last.period > 1 or "hour" in self.calendar.parts

    def encode(self, values: np.ndarray) -> np.ndarray:
        """The channels that vary, standardised."""
        active = self.active
        if self.support != "real":
            return ((values - self.centre) / self.scale).clip(*BY_NAME[self.emission].bounds)
        if active.all():
            return (values - self.centre) / self.scale
        return (values[..., active] - self.centre[active]) / self.scale[active]

    def decode(self, values: np.ndarray) -> np.ndarray:
        full = np.zeros((*values.shape[:-1], len(self.scale)))
        full[..., self.active] = values
        return full * self.scale + self.centre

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

    @property
    def covariate_reach(self) -> np.ndarray:
        """(2, covariate): effects go on for half the training range's width beyond it, and no further."""
        low, high = self.covariate_range
        return np.stack([low - (high - low) / 2, high + (high - low) / 2])

    def encode_covariates(self, covariates: np.ndarray | None) -> np.ndarray:
        """(time or 1, n_covariates): standardised numbers, then an indicator for each category, then no date."""
        n_given = 0 if covariates is None else covariates.shape[-1]
        if n_given != len(self.covariate_centre):
            raise InputError(f"the model was fitted with {len(self.covariate_centre)} covariates, but got {n_given}")
        covariates = np.zeros((1, 0)) if covariates is None else covariates
        sizes = self.category_sizes
        trusted = covariates.clip(*self.covariate_reach)
        numbers = ((trusted - self.covariate_centre) / self.covariate_scale)[:, sizes == 0]
        indicators = [covariates[:, [column]] == np.arange(sizes[column]) for column in np.flatnonzero(sizes)]
        return np.concatenate([numbers, *indicators, np.zeros((len(covariates), self.calendar.width))], 1)

    def decode_covariates(self, encoded: np.ndarray) -> np.ndarray:
        """The user's (time, n) covariates. Where no category is set, it is the first."""
        sizes = self.category_sizes
        numbers, *indicators, _ = np.split(encoded, np.cumsum([(sizes == 0).sum(), *sizes[sizes > 0]]), 1)
        given = np.zeros((len(encoded), len(sizes)))
        given[:, sizes == 0] = numbers * self.covariate_scale[sizes == 0] + self.covariate_centre[sizes == 0]
        for column, block in zip(np.flatnonzero(sizes), indicators):
            given[:, column] = block.argmax(1)
        return given

    def dated(self, covariates: np.ndarray, local: np.ndarray | None) -> np.ndarray:
        """Encoded (time or 1, n) covariates with the calendar of the (time,) `local` times, or of none."""
        if not self.calendar.width:
            return covariates
        given = covariates[:, : self.n_given]
        if local is None:
            return np.pad(given, ((0, 0), (0, self.calendar.width)))
        given = np.broadcast_to(given, (len(local), self.n_given))
        return np.concatenate([given, self.calendar.features(local)], 1)

    def check(self, sequences: Sequences) -> None:
        """Refuse sequences that the model cannot score."""
        if sequences.n_channels != len(self.scale):
            raise InputError(f"the model has {len(self.scale)} channels, but the sequences have {sequences.n_channels}")
        low, high = BY_NAME[self.emission].bounds
        if self.gives_way or (low, high) == (-np.inf, np.inf):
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


def round_range(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """(2, n) round numbers just around these ends, so that a model file holds no training value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        tick = 10 ** np.floor(np.log10((high - low) / 3))
        rounded = np.stack([np.floor(low / tick + 1e-9) * tick, np.ceil(high / tick - 1e-9) * tick])
    return np.where(high > low, rounded, [low, high])
