"""MIDI files as piano rolls on a beat grid: 88 keys, on or off."""

from pathlib import Path
from typing import Any

import numpy as np

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError, check_limit, optional
from mien.io.files import PathLike, atomic, reading

LOWEST, N_KEYS = 21, 88
KEYS = tuple(
    f"{['C', 'C#', 'D', 'D#', 'E', 'F', 'F#', 'G', 'G#', 'A', 'A#', 'B'][pitch % 12]}{pitch // 12 - 1}"
    for pitch in range(LOWEST, LOWEST + N_KEYS)
)
GRIDS = (1, 2, 3, 4, 6)
TICKS = 480


def read_midi(files: dict[str, Path], like: Layout | None) -> Sequences:
    """The grid is the coarsest on which nine notes in ten start, or sixteenths. Drums are left out."""
    pieces, tempos = zip(*map(_notes, files.values()))
    starts = np.concatenate([notes[:, 0] for notes in pieces])
    grid = next((n for n in GRIDS if (np.abs(starts - np.round(starts * n) / n) < 0.03).mean() >= 0.9), 4)
    layout = like or Layout("music", KEYS, (), grid * float(np.median(tempos)) / 60, {"steps_per_beat": grid})
    rolls = []
    for path, notes in zip(files.values(), pieces):
        first, end = np.round(notes[:, :2].T * layout.details["steps_per_beat"]).astype(np.int64)
        end = np.maximum(end, first + 1) - first.min()
        check_limit("steps in a piece of music", end.max(), path)
        rolls.append(np.zeros((end.max(), N_KEYS), np.uint8))
        for start, stop, pitch in zip(first - first.min(), end, notes[:, 2].astype(int)):
            rolls[-1][start:stop, pitch - LOWEST] = 1
    return Sequences(rolls, list(files), [None] * len(files), layout=layout)


def _notes(path: Path) -> tuple[np.ndarray, float]:
    """Rows of start, end and pitch in beats, and the tempo."""
    with reading(path, RuntimeError, ValueError):
        score = optional("symusic", "midi").Score.from_midi(path.read_bytes(), ttype="quarter")
    notes = np.array(
        [(n.time, n.time + n.duration, n.pitch) for track in score.tracks if not track.is_drum for n in track.notes]
    ).reshape(-1, 3)
    notes = notes[(notes[:, 2] >= LOWEST) & (notes[:, 2] < LOWEST + N_KEYS) & np.isfinite(notes).all(1)]
    if not len(notes):
        raise InputError(f"{path} has no pitched notes in a piano's range")
    return notes, float(np.clip(score.tempos[0].qpm, 10, 1000)) if len(score.tempos) else 120.0


def write_midi(path: PathLike, roll: np.ndarray, layout: Layout) -> None:
    """A key that stays on is one note."""
    if roll.shape[1] != N_KEYS:
        raise InputError(f"{path}: MIDI needs a piano roll of {N_KEYS} channels, not {roll.shape[1]}")
    symusic: Any = optional("symusic", "midi")
    grid = layout.details.get("steps_per_beat", 2)
    edges = np.diff((roll.T > 0.5).astype(int), axis=1, prepend=0, append=0)
    score, track, ticks = symusic.Score(TICKS), symusic.Track(), TICKS // grid
    for (key, start), (_, stop) in zip(np.argwhere(edges > 0).tolist(), np.argwhere(edges < 0).tolist()):
        track.notes.append(symusic.Note(start * ticks, (stop - start) * ticks, LOWEST + key, 80))
    score.tempos.append(symusic.Tempo(0, qpm=60 * (layout.frame_rate or 4) / grid))
    score.tracks.append(track)
    with atomic(path) as partial:
        partial.write_bytes(score.sort().dumps_midi())
