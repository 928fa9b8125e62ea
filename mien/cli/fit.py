from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

import mien
from mien.cli.causes import described
from mien.cli.common import Data, Device, Force, Reading, Seed, check_model_output, read, say, sources
from mien.errors import InputError

Emission = Literal[
    "auto", "gaussian", "glitchy_gaussian", "student_t", "negative_binomial", "bernoulli", "keyboard", "count"
]
# The arguments that checkpoints record for these names.
AUTOREGRESSIONS = {"styled": True, "none": False}


@Parameter(name="*", group="The network")
@dataclass(frozen=True, kw_only=True)
class Network:
    hidden: list[int] | None = None
    """Units in a layer. Repeat for more layers."""
    factors: int | None = None
    """Factors of each styled weight matrix."""
    order: int | None = None
    """Frames of history. With --causes, 0 or 1."""
    autoregression: Literal["styled", "shared", "none", "auto"] | None = None
    """How past frames reach the present."""
    coupled: Literal["yes", "no"] | None = None
    """Whether the channels of a frame depend on each other, given the units."""
    season: list[float] | None = None
    """The period of a season, in steps. Repeat for several."""
    holidays: str | None = None
    """A country such as US, or a region such as DE-BY, whose holidays matter."""
    calendar: list[Literal["year", "hour", "weekday", "month", "none"]] | None = None
    """A part of the date that is side information. Repeat for several."""
    power: float | None = None
    """What series are raised to, from 1 (as they are) to 0 (the logarithm)."""
    long_memory: bool = False
    """Follow each series by its own level, trend and seasons, even where a short autoregression serves as well."""
    no_long_memory: bool = False
    """Do not follow each series by its own level, trend and seasons."""
    allow_negative: bool = False
    """Let values fall below zero, and between whole numbers, even if the data's never did."""
    gradient: Literal["nvil", "pathwise", "auto"] | None = None
    """How the hidden units learn. nvil is the papers' way."""
    label_features: Literal["levels", "codes"] | None = None
    """What the classifier reads."""

    def arguments(self) -> dict[str, Any]:
        """Those of `SequenceModel` that were given."""
        if self.long_memory and self.no_long_memory:
            raise InputError("give either --long-memory or --no-long-memory")
        named: dict[str, Any] = {
            "n_hidden": self.hidden and tuple(self.hidden),
            "n_factors": self.factors,
            "order": self.order,
            "autoregressive": self.autoregression and AUTOREGRESSIONS.get(self.autoregression, self.autoregression),
            "coupled": self.coupled and self.coupled == "yes",
            "seasons": self.season,
            "holidays": self.holidays,
            "long_memory": "always" if self.long_memory else False if self.no_long_memory else None,
            "power": self.power,
            "calendar": self.calendar and [part for part in self.calendar if part != "none"],
            "nonnegative": False if self.allow_negative else None,
            "gradient": self.gradient,
            "label_features": self.label_features,
        }
        return {name: value for name, value in named.items() if value is not None}


def fit(
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    causes: int | Literal["auto"] | None = None,
    stride: int | Literal["auto"] = "auto",
    regimes: int | Literal["auto"] = 0,
    paper: Literal["tsbn", "hmsbn", "ctsbn", "fctsbn"] | None = None,
    network: bool = False,
    emission: Emission = "auto",
    max_steps: int | None = None,
    seed: Seed = 0,
    resume: bool = False,
    device: Device = "cpu",
    settings: Network | None = None,
    reading: Reading | None = None,
) -> None:
    """Learn from motion, tables, MIDI, audio, texts or arrays. It prints what it chose, and why.

    A table with marked bouts, or with --regimes, gives a labeller. With --causes it gives a model of hidden causes.
    Anything else gives a network, which forecasts, watches, fills gaps, labels whole sequences and generates.

    Example: mien fit walks --out walks.mien

    Args:
        out: The model file to write.
        causes: Find this many hidden on/off causes, or auto for as many as the data shows.
        stride: Search for causes in one frame of so many, or auto to skip those in which the sensors lag.
        regimes: Find this many kinds of behaviour in the unmarked frames, or auto to choose how many.
        paper: Fit exactly this model of the papers, without any of our additions.
        network: Fit a network beside the labeller, to forecast or sample too. So does any setting of the network.
        emission: The distribution of a frame. student_t suits sensors with spikes, and negative_binomial sales.
        max_steps: The most training steps of a network.
        resume: Go on from the checkpoint that an interrupted run left beside the output.
    """
    check_model_output(out, force, *sources(data, reading))
    arguments = (settings or Network()).arguments()
    order = arguments.pop("order", "auto") if causes is not None else "auto"
    wants_network = bool(network or paper or arguments or resume)
    if causes is not None and (wants_network or regimes):
        raise InputError("--causes goes with neither --regimes nor a setting of the network")
    if causes is None and stride != "auto":
        raise InputError("--stride goes with --causes")
    sequences = read(data, reading)
    if causes is not None:
        model = mien.CauseModel(causes, seed, emission=emission, order=order, stride=stride).fit(sequences)
        print(model.plan_, described(model), sep="\n\n")
    elif not wants_network and emission == "auto" and _is_for_a_labeller(sequences, regimes):
        model = mien.Labeller(regimes, seed).fit(sequences)
        print(model.plan_)
    else:
        arguments |= {"max_steps": max_steps, "random_state": seed} | ({"n_regimes": regimes} if regimes else {})
        arguments |= {"emission": emission} if emission != "auto" else {}
        make = getattr(mien.papers, paper) if paper else mien.SequenceModel
        model = _fit_network(sequences, make, arguments, out, resume, device)
    if model is not None:
        model.save(out)
        _checkpoint_of(out).unlink(missing_ok=True)
        print(f"wrote {out}, from {sequences!r}")


def _is_for_a_labeller(sequences: "mien.Sequences", regimes: int | str) -> bool:
    """Motion and music keep their network, since they are there to be generated."""
    import numpy as np

    is_by_frame = any(isinstance(labels, np.ndarray) for labels in sequences.labels)
    return sequences.layout.kind in ("table", "array") and bool(regimes or is_by_frame)


def _fit_network(
    sequences: "mien.Sequences", make: Any, arguments: dict[str, Any], out: Path, resume: bool, device: str
) -> Any:
    """The fitted model, in the one process that is to save it."""
    from coding.team import Team
    from mien.training.processes import joined

    checkpoint = _checkpoint_of(out)
    if resume and not checkpoint.exists():
        say(f"note: there is no {checkpoint}, so training starts afresh")
    with joined(device) as own_device:
        try:
            model = make(device=own_device, **arguments).fit(sequences, checkpoint=checkpoint, resume=resume)
        except KeyboardInterrupt:
            say("interrupted; repeat the command with --resume to go on")
            raise
        if not Team.current().leads:
            return None
    print(model.plan_)
    return model


def _checkpoint_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")
