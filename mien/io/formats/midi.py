"""MIDI files as piano rolls on a beat grid: 88 keys, on or off."""

import io
import re
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError, check_limit, optional
from mien.io.files import PathLike, atomic, reading
from mien.io.options import Options

LOWEST, N_KEYS = 21, 88
KEYS = tuple(
    f"{['C', 'C#', 'D', 'D#', 'E', 'F', 'F#', 'G', 'G#', 'A', 'A#', 'B'][pitch % 12]}{pitch // 12 - 1}"
    for pitch in range(LOWEST, LOWEST + N_KEYS)
)
GRIDS = (1, 2, 3, 4, 6)
TICKS = 480
SUSTAIN = 64
CONTROL_EVENT = re.compile(rb"[\xb0-\xbf]")


class Piece(NamedTuple):
    notes: np.ndarray
    """Rows of start, end and pitch, in beats."""
    tempo: float
    """Beats a minute, over the whole piece."""
    n_left_out: int


def combine(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    """The grid is the coarsest on which nine notes in ten start, or sixteenths. Drums are left out."""
    like = like if like and like.kind == "music" else None
    options = replace(options, pedal=options.pedal and like.details["pedal"]) if like else options
    pieces, tempos, n_left_out = zip(*(read(path, options, like) for path in files.values()))
    starts = np.concatenate([notes[:, 0] for notes in pieces])
    grid = next((n for n in GRIDS if (np.abs(starts - np.round(starts * n) / n) < 0.03).mean() >= 0.9), 4)
    details = {"steps_per_beat": grid, "pedal": options.pedal}
    layout = like or Layout("music", KEYS, (), grid * float(np.median(tempos)) / 60, details)
    rolls = []
    for path, notes in zip(files.values(), pieces):
        first, end = np.round(notes[:, :2].T * layout.details["steps_per_beat"]).astype(np.int64)
        end = np.maximum(end, first + 1) - first.min()
        check_limit("steps in a piece of music", end.max(), path)
        rolls.append(np.zeros((end.max(), N_KEYS), np.uint8))
        for start, stop, pitch in zip(first - first.min(), end, notes[:, 2].astype(int)):
            rolls[-1][start:stop, pitch - LOWEST] = 1
    remark = f"left out {sum(n_left_out):,} note(s) of drums, or outside a piano's range"
    remarks = (remark,) if any(n_left_out) else ()
    return Sequences(rolls, list(files), [None] * len(files), layout=layout, notes=remarks)


def read(path: Path, options: Options, like: Layout | None) -> Piece:
    with reading(path):
        data = path.read_bytes()
    # RIFF and MacBinary files wrap the MIDI data in a header of their own.
    if (start := data.find(b"MThd", 0, 4096)) < 0:
        raise InputError(f"{path} is not a MIDI file: it has no MThd header")
    if data.startswith(b"RIFF"):
        data = data[: start + int.from_bytes(data[start - 4 : start], "little")]
    header = data[start : start + 14].ljust(14, b"\0")
    if header[12] >= 128:
        raise InputError(f"{path} keeps SMPTE time, which has no beats; save it with ticks per quarter note")
    if header[9] == 2 and header[10:12] > b"\0\1":
        raise InputError(f"{path} is of MIDI format 2, with a piece on each track; save each as a file of its own")
    try:
        parse = partial(optional("symusic", "midi").Score.from_midi, ttype="quarter", sanitize_data=True)
        score = parse(data[start:])
        if options.pedal and header[9] == 1 and CONTROL_EVENT.search(data):
            score = parse(_on_one_track(data[start:]))
    except (RuntimeError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{path} is cut off or damaged") from error
    tracks = [_notes(track, options.pedal) for track in score.tracks if not track.is_drum]
    notes = np.concatenate([np.zeros((0, 3)), *tracks])
    notes = notes[(notes[:, 2] >= LOWEST) & (notes[:, 2] < LOWEST + N_KEYS) & np.isfinite(notes).all(1)]
    if not len(notes):
        raise InputError(f"{path} has no pitched notes in a piano's range")
    # Of several tempos at one time, the last holds.
    changes = sorted([(0.0, 120.0), *((tempo.time, tempo.qpm) for tempo in score.tempos)], key=lambda pair: pair[0])
    times, tempos = np.transpose(changes)
    beats = np.diff(np.r_[times, np.inf].clip(notes[:, 0].min(), notes[:, 1].max() + 1e-9))
    return Piece(notes, float(beats.sum() / (beats / tempos.clip(10, 1000)).sum()), score.note_num() - len(notes))


def _on_one_track(data: bytes) -> bytes:
    """A pedal holds all notes of its channel, whichever track they are on. A file that mido rejects stays as it is."""
    mido: Any = optional("mido", "midi")
    try:
        file = mido.MidiFile(file=io.BytesIO(data), clip=True)
        out = io.BytesIO()
        mido.MidiFile(type=0, ticks_per_beat=file.ticks_per_beat, tracks=[file.merged_track]).save(file=out)
    except (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError):
        return data
    return out.getvalue()


def _notes(track: Any, pedal: bool) -> np.ndarray:
    """With `pedal`, a key that is let go while the sustain pedal is down sounds until it comes up."""
    notes = np.array([(note.time, note.time + note.duration, note.pitch) for note in track.notes]).reshape(-1, 3)
    pedalling = [(move.time, move.value >= 64) for move in track.controls if move.number == SUSTAIN]
    moves = sorted(pedalling, key=itemgetter(0))
    if pedal and moves and len(notes):
        times, down = np.array(moves).T
        held = np.r_[0, down][np.searchsorted(times, notes[:, 1])] > 0
        lifts = np.r_[times[down == 0], max(notes[:, 1].max(), times[-1])]
        notes[held, 1] = lifts[np.searchsorted(lifts, notes[held, 1])]
    return notes


def content(sequences: Sequences) -> Sequences:
    return sequences


def write(path: PathLike, sequences: Sequences) -> None:
    """A key that stays on is one note."""
    (roll,), layout = sequences, sequences.layout
    if roll.shape[1] != N_KEYS:
        raise InputError(f"{path}: MIDI needs a piano roll of {N_KEYS} channels, not {roll.shape[1]}")
    symusic: Any = optional("symusic", "midi")
    grid = layout.details.get("steps_per_beat", 2)
    edges = np.diff((roll.T > 0.5).astype(int), axis=1, prepend=0, append=0)
    score = symusic.Score(TICKS)
    track = symusic.Track()
    ticks = TICKS // grid
    for (key, start), (_, stop) in zip(np.argwhere(edges > 0).tolist(), np.argwhere(edges < 0).tolist()):
        track.notes.append(symusic.Note(start * ticks, (stop - start) * ticks, LOWEST + key, 80))
    score.tempos.append(symusic.Tempo(0, qpm=60 * (layout.frame_rate or 4) / grid))
    score.tracks.append(track)
    with atomic(path) as partial:
        partial.write_bytes(score.sort().dumps_midi())
