import math
from functools import partial
from pathlib import Path
from typing import Any

import mien
from mien.cli.common import Device, Model, check_output, read, sequence_model, sources
from mien.errors import InputError
from mien.io import formats

ANIMATIONS = (".gif", ".mp4")


def sample(
    model: Model,
    /,
    *,
    out: Path,
    style: list[str] | None = None,
    seconds: float | None = None,
    frames: int | None = None,
    seed: int | None = None,
    prime: Path | None = None,
    temperature: float | None = None,
    control: list[str] | None = None,
    device: Device = "cpu",
) -> None:
    """Generate a sequence in a style, a blend or a schedule of styles.

    Args:
        out: Ends in .bvh, .mid, .csv, .xlsx, .npz, .gif, .mp4 or .png.
        style: cat, a blend cat=0.7,drunk=0.3, or drunk@5 from second 5 (frame 5 if the data has no rate).
            Repeat for a schedule.
        prime: A clip to continue.
        temperature: Scales the noise on each frame.
        control: A covariate's value, such as speed=1.5. Repeat for several.
    """
    from mien.plots import canvas

    check_output(
        out, (*formats.writable(), *ANIMATIONS, *canvas.SUFFIXES), model, *(sources(prime, None) if prime else ())
    )
    fitted, suffix = sequence_model(model, device), out.suffix.lower()
    rate = fitted.layout_.frame_rate
    if (seconds is None) == (frames is None):
        raise InputError("give either --seconds or --frames")
    if seconds is not None:
        if not rate:
            raise InputError("this model's data has no frame rate; give --frames")
        frames = round(_number(str(seconds), "--seconds") * rate)
    schedule = [_entry(text, rate or 1, list(map(str, fitted.classes_))) for text in style or []] or None
    if schedule and len({start for start, _ in schedule}) < len(schedule):
        raise InputError(
            "two styles start at the same time; write cat=0.5,drunk=0.5 for a blend, or drunk@5 for a change"
        )
    clip = read(prime, None, fitted) if prime else None
    values = fitted.sample(
        frames or 0, schedule, clip, seed, temperature=temperature, covariates=_controls(control, fitted)
    )
    if suffix in ANIMATIONS:
        mien.plots.animate(values, fitted, styles=[schedule], size=480).save(out)
    elif suffix in canvas.SUFFIXES:
        canvas.save(out, partial(mien.plots.piano_roll, values))
    else:
        mien.write_sequence(out, values, fitted)
    print(f"wrote {out}: {len(values):,} frames")


def _entry(text: str, rate: float, known: list[str]) -> tuple[float, Any]:
    """A label of the model is taken whole, whatever signs it holds."""
    blend, _, start = (text, "", "0") if text in known or "@" not in text else text.rpartition("@")
    when = _number(start, f"--style {text}") * rate
    if blend in known:
        return when, blend
    parts = [part.rpartition("=") if "=" in part else (part, "", "1") for part in blend.split(",")]
    return when, {name.strip(): _number(weight, f"--style {text}") for name, _, weight in parts}


def _controls(texts: list[str] | None, model: Any) -> list[float] | None:
    if not texts:
        return None
    schema = model.fitted_.schema
    values = dict(
        zip(schema.layout.covariates or map(str, range(len(schema.covariate_centre))), schema.covariate_centre)
    )
    for name, _, value in (text.rpartition("=") for text in texts):
        if name not in values:
            raise InputError(f"--control takes NAME=VALUE; the model's covariates are: {', '.join(values) or 'none'}")
        values[name] = _number(value, f"--control {name}")
    return list(values.values())


def _number(text: str, place: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: {text!r} is not a number")
    return value
