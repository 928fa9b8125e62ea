"""Motion as GIF, MP4, a sheet of poses, or inline in a notebook."""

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
from mien.data.styles import Style, style_weights
from mien.errors import InputError, check_limit, optional
from mien.estimators.sequence_model import SequenceModel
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
            path: Ends in .gif or .mp4, or in .png for a sheet of evenly spaced frames.
        """
        writers = {".gif": self._gif, ".mp4": self._mp4, ".png": self._sheet}
        suffix = Path(path).suffix.lower()
        if suffix not in writers:
            raise InputError(f"{path}: an animation is written as .gif, .mp4 or .png")
        with atomic(path) as partial:
            writers[suffix](partial)

    def _repr_html_(self) -> str:
        self._gif(buffer := io.BytesIO())
        return f'<img alt="animation" src="data:image/gif;base64,{base64.b64encode(buffer.getvalue()).decode()}">'

    def _pictures(self, rate: float) -> Iterator[Image.Image]:
        for time in np.arange(0, self._n_frames, self._frame_rate / rate).round().astype(int):
            yield _tiled(self._tiles(time), MOST_ACROSS)

    @property
    def _n_frames(self) -> int:
        return max(map(len, self._captions))

    def _tiles(self, time: int) -> list[Image.Image]:
        """Each clip's picture. One that has ended keeps its last."""
        captions = [words[min(time, len(words) - 1)] for words in self._captions]
        return [scene.picture(time, caption) for scene, caption in zip(self._stages, captions)]

    def _sheet(self, path: Path) -> None:
        by_time = [self._tiles(time) for time in np.linspace(0, self._n_frames - 1, 2 * MOST_ACROSS, dtype=int)]
        _tiled([tile for by_clip in zip(*by_time) for tile in by_clip], MOST_ACROSS).save(path, "PNG")

    def _gif(self, path: Path | IO[bytes]) -> None:
        check_limit("frames in a GIF", self._n_frames * GIF_RATE / self._frame_rate)
        paper, *inks = (ImageColor.getrgb(c) for c in (stage.PAPER, stage.FLOOR, stage.INK, stage.LEFT, stage.RIGHT))
        palette = Image.new("P", (1, 1))
        palette.putpalette(np.concatenate([np.linspace(paper, ink, 4) for ink in inks]).astype(np.uint8).tobytes())
        pictures = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in self._pictures(GIF_RATE))
        next(pictures).save(
            path, "GIF", save_all=True, append_images=pictures, duration=1000 // GIF_RATE, loop=0, optimize=False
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


def _tiled(tiles: list[Image.Image], most_across: int) -> Image.Image:
    size = tiles[0].width
    across = min(len(tiles), most_across)
    sheet = Image.new("RGB", (size * across, size * -(-len(tiles) // across)), stage.PAPER)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, across)
        sheet.paste(tile, (size * column, size * row))
    return sheet


def _caption(weights: np.ndarray, classes: np.ndarray) -> str:
    used = np.flatnonzero(weights >= 0.005)
    if len(used) == 1:
        return str(classes[used[0]])
    return " + ".join(f"{classes[index]} {weights[index]:.0%}" for index in used)
