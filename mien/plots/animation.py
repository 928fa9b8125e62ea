"""Motion as GIF, MP4, or inline in a notebook."""

import base64
import io
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageColor

from mien.data.sequences import HasLayout
from mien.errors import InputError, check_limit, optional
from mien.estimators.sequence_model import SequenceModel
from mien.estimators.styles import Style, style_weights
from mien.io.ffmpeg import find_ffmpeg
from mien.io.files import PathLike, atomic
from mien.io.motion import as_clip
from mien.plots import stage
from mien.plots.ground import Clips, named_clips

# GIF stores delays in hundredths of a second, so it cannot play at 30 frames a second.
GIF_RATE = 25
MOST_ACROSS = 5


class Animation:
    """Made by `animate`. It plays in a notebook, and `save` writes it.

    Args:
        stages: What draws each clip.
        captions: Each clip's caption in each frame.
        frame_rate: Frames a second.
    """

    def __init__(self, stages: list[stage.Stage], captions: list[list[str]], frame_rate: float) -> None:
        self._stages, self._captions, self._frame_rate = stages, captions, frame_rate

    def save(self, path: PathLike) -> None:
        """Write the animation.

        Args:
            path: Ends in .gif or .mp4.
        """
        suffix = Path(path).suffix.lower()
        if suffix not in (".gif", ".mp4"):
            raise InputError(f"{path}: an animation is written as .gif or .mp4")
        with atomic(path) as partial:
            (self._gif if suffix == ".gif" else self._mp4)(partial)

    def _repr_html_(self) -> str:
        self._gif(buffer := io.BytesIO())
        return f'<img alt="animation" src="data:image/gif;base64,{base64.b64encode(buffer.getvalue()).decode()}">'

    def _pictures(self, rate: float) -> Iterator[Image.Image]:
        across = min(len(self._stages), MOST_ACROSS)
        for time in np.arange(0, max(map(len, self._captions)), self._frame_rate / rate).round().astype(int):
            tiles = [
                scene.picture(time, words[min(time, len(words) - 1)])
                for scene, words in zip(self._stages, self._captions)
            ]
            size = tiles[0].width
            sheet = Image.new("RGB", (size * across, size * -(-len(tiles) // across)), stage.PAPER)
            for index, tile in enumerate(tiles):
                sheet.paste(tile, (size * (index % across), size * (index // across)))
            yield sheet

    def _gif(self, target: Path | IO[bytes]) -> None:
        check_limit("frames in a GIF", max(map(len, self._captions)) * GIF_RATE / self._frame_rate)
        paper, *inks = (ImageColor.getrgb(c) for c in (stage.PAPER, stage.FLOOR, stage.INK, stage.LEFT, stage.RIGHT))
        palette = Image.new("P", (1, 1))
        palette.putpalette(np.concatenate([np.linspace(paper, ink, 4) for ink in inks]).astype(np.uint8).tobytes())
        pictures = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in self._pictures(GIF_RATE))
        next(pictures).save(
            target, "GIF", save_all=True, append_images=pictures, duration=1000 // GIF_RATE, loop=0, optimize=False
        )

    def _mp4(self, path: Path) -> None:
        width, height = next(self._pictures(self._frame_rate)).size
        program = find_ffmpeg() or optional("imageio_ffmpeg", "video").get_ffmpeg_exe()
        source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {self._frame_rate} -i -"
        coding = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -vcodec libx264 -preset veryfast -pix_fmt yuv420p"
        command = [program, *source.split(), *coding.split(), f"file:{path}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as encoder:
            assert encoder.stdin
            with suppress(BrokenPipeError):
                for picture in self._pictures(self._frame_rate):
                    encoder.stdin.write(picture.tobytes())
            complaint = encoder.communicate()[1].decode(errors="replace").strip()
        if encoder.returncode or complaint:
            raise OSError(f"FFmpeg failed: {complaint.splitlines()[-1] if complaint else encoder.returncode}")


def animate(
    clips: Clips, like: HasLayout | None = None, *, styles: Sequence[Style] | None = None, size: int = 320
) -> Animation:
    """Draw motion, with several clips side by side.

    Args:
        clips: (time, channel) frames, a list of them, a dict of them by caption, or `Sequences`.
        like: The model or the sequences that give the skeleton.
        styles: What was passed to `sample` as `style`, one for each clip, to show as it changes. `like` is
            then the model.
        size: Pixels a side for each clip.

    Returns:
        An animation, which plays in a notebook.
    """
    names, arrays, layout = named_clips(clips, like)
    motions = [as_clip(array, layout) for array in arrays]
    captions = [[name] * len(motion) for name, motion in zip(names, motions)]
    for index, style in enumerate(styles or ()):
        if style is not None and isinstance(like, SequenceModel):
            weights = style_weights(like.fitted_.schema, style, len(motions[index]), motions[index].frame_rate)
            captions[index] = [_caption(row, like.classes_) for row in weights]
    return Animation(
        [stage.Stage(motion, layout.details["carrier"], size) for motion in motions], captions, motions[0].frame_rate
    )


def _caption(weights: np.ndarray, classes: np.ndarray) -> str:
    used = np.flatnonzero(weights >= 0.005)
    return " + ".join(f"{classes[index]}" + f" {weights[index]:.0%}" * (len(used) > 1) for index in used)
