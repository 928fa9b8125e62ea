from pathlib import Path

from mien.cli import common
from mien.cli.common import MOTIONS, Device, Model
from mien.cli.motion import DRAWINGS, Writing, read_take
from mien.cli.styles import number


def join(
    model: Model,
    first: Path,
    second: Path,
    /,
    *,
    out: Path,
    seconds: float = 1.0,
    writing: Writing | None = None,
    device: Device = "cpu",
) -> None:
    """Join two takes with made frames between them. The second is moved and turned to go on from those.

    Example: mien join fights.mien punch.bvh slash.bvh --seconds 1 --out both.bvh

    Args:
        first: The take to start with. The output has its frame rate and its bones.
        second: The take to end with.
        out: Ends in .bvh or .glb. A .png, .gif or .mp4 shows the figure.
        seconds: The length of what is made.
    """
    from mien.io.files import existing
    from mien.io.takes import Take

    writing = writing or Writing()
    common.check_output(out, (*MOTIONS, *DRAWINGS), model, first, second)
    writing.check(out)
    fitted = common.sequence_model(model, device)
    before, after = (Take(existing(path), fitted.layout_) for path in (first, second))
    count = round(number(str(seconds), "--seconds") * before.rate)
    ending = read_take(before, None, fitted, to_the_end=True)
    frames = fitted.join(ending, read_take(after, None, fitted), count)
    clip = before.joined(frames[ending.lengths[0] :], count, after)
    writing.write(out, clip)
    print(f"wrote {out}: {len(clip):,} frames")
