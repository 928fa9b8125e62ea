"""`read_speech`: audio files with a label for each frame, or for each clip."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mien.data.names import name_key
from mien.errors import InputError
from mien.io import alignments as timed
from mien.io import corpora
from mien.io.files import PathLike, existing, files_in, name_in
from mien.io.formats import AUDIO, audio, readable
from mien.io.label_files import labels_for
from mien.io.options import option


@dataclass(frozen=True, repr=False)
class Speech:
    """Clips of audio as frames of features, with their labels, speakers and names."""

    frames: list[np.ndarray]
    """(frame, 13) log energy and MFCCs of each clip."""
    labels: list[Any]
    """For each clip: a label, None, or an object array with a label or None per frame."""
    speakers: list[str]
    """For each clip. Frames are standardised by speaker."""
    ids: list[str]
    """Each clip's file name within its folder."""
    notes: tuple[str, ...] = ()
    """All that the reader guessed or left out."""

    def __getitem__(self, index: Any) -> "Speech":
        """The clips that a slice, a list of indices or a mask picks."""
        rows = np.atleast_1d(np.arange(len(self.ids))[index])
        parts: list[Any] = [self.frames, self.labels, self.speakers, self.ids]
        frames, labels, speakers, ids = ([part[row] for row in rows] for part in parts)
        return Speech(frames, labels, speakers, ids)

    def __repr__(self) -> str:
        n_frames = sum(map(len, self.frames))
        return f"Speech({len(self.ids):,} clips, {n_frames:,} frames, {len(set(self.speakers))} speakers)"


def read_speech(
    path: PathLike, *, labels: PathLike | None = None, split: str = "train", labelled: bool = True, fold: bool = True
) -> Speech:
    """Read an audio file or a folder of them. A file's speaker is the folder that it is in.

    Args:
        path: The file or folder.
        labels: A CTM file, a folder of alignments, or a table of file names and labels. Without it:
            alignments beside the audio, or else the folder's labels.csv or its subfolders.
        split: "train", "dev" or "test", when the folder is a copy of TIMIT or WSJ0.
        labelled: False reads the audio alone.
        fold: Whether TIMIT's 61 phones fold to the usual 39. False keeps the paper's 183 states.

    Returns:
        Each clip's (frame, 13) features, with its labels and speaker.
    """
    root = existing(path)
    given = existing(labels) if labels else None
    if split not in corpora.SPLITS:
        raise InputError(f"split is {split!r}; expected one of {', '.join(corpora.SPLITS)}")
    files = files_in(root, readable(AUDIO))
    timit = corpora.timit_files(files, split)
    if root.is_dir():
        listings = timit, corpora.wsj_files(root, files, split), files
        files = next(listing for listing in listings if listing is not None)
    if not files:
        raise InputError(f"{root} holds no audio ({' '.join(readable(AUDIO))}), or none of the {split} split")
    if not fold and timit is None:
        raise InputError(f"{option('fold')} applies only to TIMIT, and {root} is not laid out like it")
    notes: list[str] = []
    ids = [name_in(root, file) for file in files]
    speakers = [str(file.parent) for file in files]
    sources = _alignments(files, root, given) if labelled else None
    names = labels_for(root, ids, given, notes) if labelled and sources is None else [None] * len(files)
    speech = Speech([], list(names), speakers, ids, tuple(notes))
    phones = corpora.folded if timit is not None and fold else list
    for index, file in enumerate(files):
        frames, rate = audio.read_frames(file)
        speech.frames.append(frames)
        if sources:
            source, segments = sources[index]
            if segments is None:
                segments = timed.read_states(source, rate, timed.seconds_of(len(frames)), phones)
            else:
                segments = timed.split_into_states(phones(segments))
            speech.labels[index] = timed.frame_labels(segments, len(frames), f"{source} (for {file.name})")
    return speech


def _alignments(
    files: list[Path], root: Path, given: Path | None
) -> list[tuple[Path, list[timed.Segment] | None]] | None:
    """Each file's alignment, with its segments if a CTM file gave them already. None when there are none."""
    if given and given.is_file() and given.suffix.lower() not in (".ctm", *timed.SUFFIXES):
        return None
    where = given or (root if root.is_dir() else root.parent)
    candidates = files_in(where, (".ctm", *timed.SUFFIXES)) if given or root.is_dir() else list(where.iterdir())
    known: dict[str, tuple[Path, list[timed.Segment] | None]] = {}
    for suffix in (".ctm", *reversed(timed.SUFFIXES)):
        for path in (path for path in candidates if path.suffix.lower() == suffix):
            if suffix == ".ctm":
                known |= {name: (path, segments) for name, segments in timed.read_ctm(path).items()}
            elif suffix != ".lab" or not timed.is_transcript(path):
                known[name_key(f"{path.parent.name}/{path.stem}")] = known[name_key(path.stem)] = path, None
    stems = [name_key(file.stem) for file in files]
    # Speakers may share file names, and then a name alone must not decide.
    unique = len(set(stems)) == len(stems)
    matched = [
        known.get(f"{name_key(f.parent.name)}/{stem}") or (known.get(stem) if unique else None)
        for f, stem in zip(files, stems)
    ]
    if not any(matched) and not given:
        return None
    if None in matched:
        raise InputError(
            f"{files[matched.index(None)]} has no alignment in {where}; "
            f"expected {' '.join(timed.SUFFIXES)} or a .ctm entry"
        )
    return [entry for entry in matched if entry]


def flat_labels(speech: Speech, per_frame: bool) -> list[Any]:
    """The label of every frame, or of every clip."""
    if any(label is not None and isinstance(label, np.ndarray) != per_frame for label in speech.labels):
        raise InputError(
            f"the model labels {'frames' if per_frame else 'whole clips'}, but this data's labels are of the other kind"
        )
    if not per_frame:
        return speech.labels
    return [
        label
        for frames, labels in zip(speech.frames, speech.labels)
        for label in ([None] * len(frames) if labels is None else labels)
    ]
