from pathlib import Path
from typing import Literal

import mien
from mien.cli.causes import described
from mien.cli.common import (
    Data,
    Device,
    Force,
    Reading,
    Seed,
    check_model_output,
    read,
    say,
    sources,
)

# The arguments that checkpoints record for these names.
AUTOREGRESSIONS = {"styled": True, "none": False}


def fit(
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    reading: Reading | None = None,
    max_steps: int | None = None,
    seed: Seed = 0,
    resume: bool = False,
    hidden: list[int] | None = None,
    order: int | None = None,
    emission: Literal["auto", "gaussian", "bernoulli", "count", "student_t", "keyboard", "negative_binomial"] = "auto",
    autoregression: Literal["auto", "styled", "shared", "none"] = "auto",
    regimes: int | Literal["auto"] = 0,
    causes: int | Literal["auto"] | None = None,
    holidays: str | None = None,
    allow_negative: bool = False,
    long_memory: bool = True,
    gradient: Literal["auto", "nvil", "pathwise"] = "auto",
    device: Device = "cpu",
) -> None:
    """Learn a sequence model from motion, tables, MIDI, audio, texts or arrays.

    Example: mien fit walks --out walks.mien

    Args:
        out: The model file to write.
        max_steps: The most training steps.
        resume: Go on from the checkpoint that an interrupted run left beside the output.
        hidden: Units in a layer (100). Repeat for more layers.
        order: Frames of history. Chosen from the data if left out.
        emission: The distribution of a frame. student_t suits sensors with spikes, and negative_binomial sales.
        autoregression: How past frames reach the present.
        regimes: Find this many persistent styles in the unlabelled frames, or auto to choose how many.
        causes: Find this many hidden on/off causes, or auto for as many as the data shows.
        holidays: A country such as US, or a region such as DE-BY, whose holidays matter.
        allow_negative: Let values fall below zero, and between whole numbers, even if the data's never did.
        long_memory: Whether each series may be followed by its own level, trend and seasons.
        gradient: How the hidden units learn. nvil is the papers' way.
    """
    from coding.team import Team
    from mien.training.processes import joined

    check_model_output(out, force, *sources(data, reading))
    checkpoint, sequences = out.with_name(f"{out.name}.checkpoint"), read(data, reading)
    if causes is not None:
        found = mien.CauseModel(causes, seed, emission=emission).fit(sequences)
        found.save(out)
        print(described(found), f"wrote {out}, from {sequences!r}", sep="\n")
        return
    if resume and not checkpoint.exists():
        say(f"note: there is no {checkpoint}, so training starts afresh")
    with joined(device) as own_device:
        model = mien.SequenceModel(
            tuple(hidden) if hidden else 100,
            order="auto" if order is None else order,
            emission=emission,
            autoregressive=AUTOREGRESSIONS.get(autoregression, autoregression),
            max_steps=max_steps,
            random_state=seed,
            device=own_device,
            n_regimes=regimes,
            long_memory=long_memory,
            holidays=holidays,
            nonnegative=not allow_negative,
            gradient=gradient,
        )
        try:
            model.fit(sequences, checkpoint=checkpoint, resume=resume)
        except KeyboardInterrupt:
            say("interrupted; repeat the command with --resume to go on")
            raise
        if Team.current().leads:
            model.save(out)
            checkpoint.unlink(missing_ok=True)
            print(f"wrote {out}, from {sequences!r}")
