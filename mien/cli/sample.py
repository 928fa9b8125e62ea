from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import mien
from mien.cli import common
from mien.cli.common import MOTIONS, PICTURES, Device, Force, Model
from mien.cli.motion import Writing, read_take
from mien.cli.styles import number, schedule
from mien.errors import InputError
from mien.io import formats

ANIMATIONS = (".gif", ".mp4")


def sample(
    model: Model,
    /,
    *,
    out: Path,
    force: Force = False,
    style: list[str] | None = None,
    seconds: float | None = None,
    frames: int | None = None,
    seed: int | None = None,
    prime: Path | None = None,
    temperature: float | None = None,
    control: list[str] | None = None,
    start: str | None = None,
    speed: float | None = None,
    turn: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    path: Path | None = None,
    loop: bool = False,
    in_place: bool = False,
    no_plant: bool = False,
    writing: Writing | None = None,
    device: Device = "cpu",
) -> None:
    """Generate a sequence in a style, a blend or a schedule of styles.

    Example: mien sample walks.mien --style happy --path route.csv --out happy.glb

    Args:
        out: Ends in .bvh, .glb, .mid, .csv, .xlsx, .npz, .gif, .mp4 or .png.
        style: cat, a blend cat=0.7,drunk=0.3, or drunk@5 from second 5 (frame 5 if the data has no rate).
            Repeat for a schedule. Join the values of several label columns as in run+elderly.
        seconds: The length. With a path it may be left out.
        frames: The length in frames, in place of seconds.
        seed: The same seed gives the same result.
        prime: A clip to go on from.
        temperature: Scales the noise on each frame. For motion that is the detail of real frames.
        control: A covariate's value, such as load=1.5. Repeat for several.
        start: The date and time of the first frame, for a model that was fitted with dates.
        speed: The figure's speed, in the file's units a second.
        turn: Degrees a second to the left, or the word roam.
        path: A table of points on the ground to walk along: x and z when Y is up.
        loop: Make a cycle of about this length.
        in_place: Take the travel out.
        no_plant: Leave the feet as the network made them.
    """
    import numpy as np

    from mien.io.motion import as_clip
    from mien.io.tables.points import read_points
    from mien.io.takes import Take

    primes = common.sources(prime, None) if prime else []
    common.check_output(out, (*formats.writable(), *ANIMATIONS, *PICTURES), model, path, *primes)
    fitted = common.sequence_model(model, device)
    suffix = out.suffix.lower()
    writing = writing or Writing()
    writing.check(out)
    common.check_table_output(out, fitted.fitted_.schema.columns, force)
    styles = schedule(style, fitted)
    is_motion = fitted.layout_.kind == "motion"
    take = Take(prime, fitted.layout_) if prime and is_motion and suffix in MOTIONS and prime.is_file() else None
    # Speeds and paths are in the units of the file that is written.
    keeps_route = in_place or path is not None
    destination = writing.destination(not no_plant, keeps_route=keeps_route)
    scale = 1.0
    if writing.onto and (path or speed):
        scale = destination.scale(as_clip(fitted.sample(30, random_state=0), fitted.layout_))
    values = fitted.sample(
        _length(seconds, frames, path is not None, fitted.layout_.frame_rate),
        styles,
        read_take(take, None, fitted, to_the_end=True) if take else prime and common.read(prime, None, fitted),
        seed,
        temperature=temperature,
        covariates=_controls(control, fitted),
        speed=speed and speed / scale,
        turn=turn if turn is None or turn.lower() == "roam" else number(turn, "--turn"),
        path=path and read_points(path) / scale,
        loop=loop,
        in_place=in_place,
        plant=not no_plant,
        start=start,
    )
    count = len(values)
    # A player goes from the last key straight to the first, so a loop's last key is its first again.
    closes = loop and suffix in (".glb", ".vrm")
    values = np.r_[values, values[:1]] if closes else values
    if writing.onto or suffix in MOTIONS:
        clip = take.continued(values) if take and path is None else as_clip(values, fitted.layout_)
        writing.write(out, clip, not no_plant, closes, keeps_route)
        count = len(clip)
    elif suffix in ANIMATIONS:
        mien.plots.animate(values, fitted, styles=[styles], size=480).save(out)
    elif suffix in PICTURES:
        common.save_picture(out, *(mien.plots.paths, values, fitted) if path else (mien.plots.piano_roll, values))
    else:
        mien.write_sequence(out, values, fitted)
    print(f"wrote {out}: {count:,} frames")


def _length(seconds: float | None, frames: int | None, has_path: bool, rate: float | None) -> int | None:
    if (seconds is None) == (frames is None) and not (has_path and frames is None):
        raise InputError("give either --seconds or --frames")
    if seconds is None:
        return frames
    if not rate:
        raise InputError("this model's data has no frame rate; give --frames")
    return round(number(str(seconds), "--seconds") * rate)


def _controls(texts: list[str] | None, model: Any) -> list[float] | None:
    if not texts:
        return None
    from mien.data.categories import coded

    schema = model.fitted_.schema
    values = dict(zip(schema.covariate_names, schema.covariate_centre))
    for name, _, value in (text.rpartition("=") for text in texts):
        if name not in values:
            raise InputError(f"--control takes NAME=VALUE; the model's covariates are: {', '.join(values) or 'none'}")
        is_category = name in schema.layout.details.get("categories", {})
        values[name] = float(coded(schema.layout, name, value)) if is_category else number(value, f"--control {name}")
    return list(values.values())
