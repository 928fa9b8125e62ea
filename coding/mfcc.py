"""The speech front end.

Audio is mixed to mono and resampled to 16 kHz. Frame i covers samples 160 i to 160 i + 400, only
whole frames count, and a frame's label is the one at its centre. A shorter clip is padded to one frame.
"""

from collections.abc import Iterable
from math import gcd

import numpy as np
from scipy import ndimage, signal

RATE, WINDOW, HOP = 16_000, 400, 160
N_STATIC = 13
REACH = 5


def mfcc(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frame, 13) log energy and 12 MFCCs of (sample,) or (sample, channel) audio between -1 and 1."""
    import kaldi_native_fbank as kaldi

    mono = samples.mean(1) if samples.ndim == 2 else samples
    if rate != RATE and len(mono):
        mono = signal.resample_poly(mono, RATE // gcd(RATE, rate), rate // gcd(RATE, rate))
    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.energy_floor = 0.0, "hamming", 1.0
    computer = kaldi.OnlineMfcc(options)
    computer.accept_waveform(RATE, (32768 * np.pad(mono, (0, max(0, WINDOW - len(mono))))).tolist())
    computer.input_finished()
    return np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)], np.float32)


def with_derivatives(static: np.ndarray) -> np.ndarray:
    """(frame, 39), by regression over two frames on each side."""
    slope = np.arange(-2, 3) / 10
    first = ndimage.correlate1d(static, slope, axis=0, mode="nearest")
    return np.hstack([static, first, ndimage.correlate1d(first, slope, axis=0, mode="nearest")])


def centres(n_frames: int) -> np.ndarray:
    """The time of each frame's centre in seconds."""
    return (HOP * np.arange(n_frames) + WINDOW / 2) / RATE


class Contexts:
    """The frames of many clips, each with five neighbours on either side, gathered when asked for."""

    def __init__(self, lengths: list[int], clips: Iterable[np.ndarray]) -> None:
        self.ends = np.cumsum(lengths)
        self.frames = np.empty((self.ends[-1], 3 * N_STATIC), np.float32)
        self.clips = np.split(self.frames, self.ends[:-1])
        for out, clip in zip(self.clips, clips):
            out[:] = clip

    def standardise(self, speakers: list[str]) -> None:
        """Give each speaker's frames zero mean and unit variance."""
        groups: dict[str, list[np.ndarray]] = {}
        for speaker, clip in zip(speakers, self.clips):
            groups.setdefault(speaker, []).append(clip)
        for clips in groups.values():
            count = sum(map(len, clips))
            mean = sum(clip.sum(0, dtype=np.float64) for clip in clips) / count
            deviation = np.sqrt(sum(((clip - mean) ** 2).sum(0) for clip in clips) / count + 1e-4)
            for clip in clips:
                clip[:] = (clip - mean) / deviation

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """(row, 11 * value). A clip's end frames are repeated."""
        clip = np.searchsorted(self.ends, rows, side="right")
        first = np.r_[0, self.ends][clip]
        last = self.ends[clip] - 1
        around = np.clip(rows[:, None] + np.arange(-REACH, REACH + 1), first[:, None], last[:, None])
        return self.frames[around].reshape(len(rows), -1)
