"""Speech to labels, for each frame or for each clip."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from coding.encoder import code_plain, code_rows
from coding.mfcc import Contexts, with_derivatives
from coding.streaming import fit_streaming
from coding.team import Team
from mien.data.randomness import Seed
from mien.errors import check_count, check_memory
from mien.estimators.codes.frame_coder import N_ROWS, FrameCoder
from mien.estimators.codes.labels import accuracy, check_two_classes, class_indices, held_out_rows
from mien.estimators.codes.linear_svm import LinearSVM
from mien.estimators.stored import Stored
from mien.io.speech import Speech, flat_labels

BLOCK = 4096
CLIP_PARTS = 3
# The penalty is this times the codes over the frames. Chosen on LibriSpeech's dev speakers, at 200 and 1,600 atoms.
FRAME_PENALTY = 0.25


def _usual_passes(n_frames: int) -> int:
    return int(np.clip(2_000_000 // n_frames, 1, 8 if n_frames > 10_000 else 40))


@dataclass(repr=False, eq=False)
class SpeechClassifier(Stored):
    """Codes each frame in an 11-frame context, and classifies frames or, by pooling over time, whole clips.

    It takes what `mien.read_speech` returns, and the labels there decide between frames and clips.
    Frames are encoded batch by batch, so memory does not grow with frames times atoms.

    Args:
        n_atoms: The dictionary's size.
        per_speaker: Standardise each speaker's frames. "auto" does so for frame labels.
        n_passes: Passes over the frames. The default falls from 40 for a few clips to 1 for millions of frames.
        random_state: The same seed gives the same result.
        device: "cpu" or "cuda".
        progress: Whether to show a progress bar.
        precision: "auto" multiplies in eight bits, which is quicker on x86 and as accurate. "float32" rounds nothing.
    """

    _kind = "speech_classifier"
    _arrays = "centre", "scale"
    _values = "classes", "per_frame"
    _parts: ClassVar[dict[str, type[Stored]]] = {"coder": FrameCoder, "svm": LinearSVM}

    n_atoms: int = 1600
    _: KW_ONLY
    per_speaker: bool | str = "auto"
    n_passes: int | None = None
    random_state: Seed = None
    device: str = "cpu"
    progress: bool = False
    precision: str = "auto"

    def fit(self, speech: Speech) -> Self:
        """Learn the atoms and the classifier.

        Args:
            speech: What `mien.read_speech` returns.

        Returns:
            The classifier.
        """
        team = Team.current()
        seed = team.seed(self.random_state)
        rng = np.random.default_rng(seed)
        self.per_frame_ = any(isinstance(labels, np.ndarray) for labels in speech.labels)
        classes, indices = class_indices(labels := flat_labels(speech, self.per_frame_), len(labels))
        del labels
        check_two_classes(classes)
        contexts = self._contexts(speech)
        sample = np.sort(rng.choice(len(contexts), min(len(contexts), N_ROWS), replace=False))
        coder = FrameCoder(self.n_atoms, random_state=seed, device=self.device, precision=self.precision)
        self.coder_ = coder.fit(contexts[sample])
        self.svm_ = LinearSVM(device=self.device)
        self.centre_ = np.zeros(1, np.float32)
        self.scale_ = np.ones(1, np.float32)
        if self.per_frame_:
            self._fit_frames(contexts, indices, classes, rng, team)
        else:
            known = np.flatnonzero(indices >= 0)
            held_out = held_out_rows(len(known), 0.2, None, rng)
            mine = team.share(len(known))
            pooled = self._pooled(contexts, known[mine])
            self.centre_ = team.total(pooled.sum(0)) / np.float32(len(known))
            pooled -= self.centre_
            variance = team.total(np.einsum("ij,ij->j", pooled, pooled)) / np.float32(len(known))
            self.scale_ = np.sqrt(variance + np.float32(1e-3))
            pooled /= self.scale_
            self.svm_._fit_share(pooled, indices[known[mine]], held_out[mine], classes, team)
        self.classes_ = classes
        return self

    def predict_proba(self, speech: Speech) -> np.ndarray | list[np.ndarray]:
        """Give the chance of each label.

        Args:
            speech: What `mien.read_speech` returns.

        Returns:
            (clip, class), or a (frame, class) array for each clip, in the order of `classes_`.
        """
        check_is_fitted(self)
        chances = np.concatenate(list(map(self.svm_.predict_proba, self._batches(speech))), dtype=np.float32)
        return self._by_clip(chances, speech)

    def predict(self, speech: Speech) -> np.ndarray | list[np.ndarray]:
        """Label clips or frames.

        Args:
            speech: What `mien.read_speech` returns.

        Returns:
            (clip,) labels, or (frame,) labels for each clip.
        """
        return self._by_clip(self._flat_predictions(speech), speech)

    def score(self, speech: Speech) -> float:
        """Judge the classifier.

        Args:
            speech: What `mien.read_speech` returns.

        Returns:
            The share of the labelled frames or clips that it gets right.
        """
        return accuracy(self._flat_predictions(speech), flat_labels(speech, self.per_frame_))

    def _flat_predictions(self, speech: Speech) -> np.ndarray:
        check_is_fitted(self)
        return np.concatenate([self.svm_.predict(features) for features in self._batches(speech)])

    def _by_clip(self, rows: np.ndarray, speech: Speech) -> np.ndarray | list[np.ndarray]:
        return np.split(rows, np.cumsum([len(frames) for frames in speech.frames])[:-1]) if self.per_frame_ else rows

    def _contexts(self, speech: Speech) -> Contexts:
        contexts = Contexts([len(frames) for frames in speech.frames], map(with_derivatives, speech.frames))
        if self.per_frame_ if self.per_speaker == "auto" else self.per_speaker:
            contexts.standardise(speech.speakers)
        return contexts

    def _fit_frames(
        self, contexts: Contexts, indices: np.ndarray, classes: np.ndarray, rng: np.random.Generator, team: Team
    ) -> None:
        book = self.coder_.codebook_
        clips = np.arange(len(contexts.ends), dtype=np.int32).repeat(np.diff(contexts.ends, prepend=0))
        held_out = held_out_rows(len(contexts), 0.02, clips, rng)
        n_known = int((indices >= 0).sum())
        n_passes = _usual_passes(n_known) if self.n_passes is None else check_count("n_passes", self.n_passes)

        def encode(rows: np.ndarray) -> torch.Tensor:
            if self.device == "cpu":
                return torch.from_numpy(code_rows(contexts[rows], book))
            return code_plain(torch.from_numpy(contexts[rows]).to(self.device), book)

        total = n_passes * int((indices[~held_out] >= 0).sum())
        with tqdm(desc="training", total=total, unit="frame", disable=not (self.progress and team.leads)) as bar:
            linear = fit_streaming(
                encode,
                indices,
                len(classes),
                held_out,
                penalty=min(0.05, FRAME_PENALTY * book.n_codes / n_known),
                n_passes=n_passes,
                rng=rng,
                softmax=True,
                team=team,
                advance=bar.update,
            )
        self.svm_._adopt(linear, classes)

    def _batches(self, speech: Speech) -> Iterator[np.ndarray]:
        count = sum(map(len, speech.frames)) if self.per_frame_ else len(speech.frames)
        return map(self.encoder(speech), np.array_split(np.arange(count), 1 + count // BLOCK))

    def encoder(self, speech: Speech) -> Callable[[np.ndarray], np.ndarray]:
        """A function from indices of the frames or clips of `speech` to what the classifier reads."""
        contexts = self._contexts(speech)
        book = self.coder_.codebook_
        if self.per_frame_:
            return lambda rows: code_rows(contexts[rows], book, self.device)
        return lambda rows: (self._pooled(contexts, rows) - self.centre_) / self.scale_

    def _pooled(self, contexts: Contexts, clips: np.ndarray) -> np.ndarray:
        """The root of each code's mean over the start, the middle and the end of each clip."""
        book = self.coder_.codebook_
        starts = np.r_[0, contexts.ends]
        n_bytes = 4 * len(clips) * CLIP_PARTS * book.n_codes
        check_memory(n_bytes, f"the features of {len(clips):,} clips", "use fewer atoms")
        pooled = np.zeros((len(clips), CLIP_PARTS, book.n_codes), np.float32)
        for out, clip in zip(pooled, clips):
            rows = np.arange(starts[clip], starts[clip + 1])
            # Overlapping triangles, so that a sound near a boundary counts on both sides.
            distances = np.abs(np.linspace(0, CLIP_PARTS - 1, len(rows)) - np.arange(CLIP_PARTS)[:, None])
            shares = (1 - distances).clip(0) + 1e-6
            shares = (shares / shares.sum(1, keepdims=True)).astype(np.float32)
            for start in range(0, len(rows), BLOCK):
                block = slice(start, start + BLOCK)
                out += shares[:, block] @ code_rows(contexts[rows[block]], book, self.device)
        return np.sqrt(pooled, out=pooled).reshape(len(clips), -1)
