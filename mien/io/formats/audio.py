"""Audio files as MFCC frames."""

import io
import subprocess
from pathlib import Path

import numpy as np

from coding import mfcc
from mien.data.sequences import Layout, Sequences
from mien.errors import InputError, check_limit, optional
from mien.io.ffmpeg import find_ffmpeg
from mien.io.files import reading
from mien.io.options import Options

COLUMNS = ("log energy", *(f"mfcc {index}" for index in range(1, mfcc.N_STATIC)))


def read_frames(path: Path) -> tuple[np.ndarray, int]:
    """(frame, 13) features, and the file's own sample rate. The format is told by content, not by name."""
    soundfile = optional("soundfile", "audio")
    optional("kaldi_native_fbank", "audio")
    with reading(path, soundfile.SoundFileError, ValueError), path.open("rb") as file:
        header = file.read(1024)
        file.seek(0)
        is_shortened = header.startswith(b"NIST_1A") and b"shorten" in header
        with soundfile.SoundFile(_unshortened(path) if is_shortened else file) as sound:
            if not 1000 <= (rate := sound.samplerate) <= 768_000:
                raise InputError(f"{path} claims {rate:,} samples a second; the limits are 1,000 and 768,000")
            check_limit("seconds of audio in a file", sound.frames / rate, path)
            samples = sound.read(dtype="float32")
    if not np.isfinite(samples).all():
        raise InputError(f"{path} has samples that are not finite")
    if samples.ndim == 2 and len(samples):
        # Channels in opposite phase would cancel in the mix, so each takes the sign that agrees with the loudest.
        agreement = samples.T @ samples[:, (samples**2).sum(0).argmax()]
        samples = samples * np.where(agreement < -0.2 * agreement.max(), -1, 1).astype(samples.dtype)
    return mfcc.mfcc(samples, rate), rate


def _unshortened(path: Path) -> io.BytesIO:
    if program := find_ffmpeg():
        source = ["-f", "nistsphere", "-i", f"file:{path.resolve()}"]
        command = [program, "-nostdin", "-v", "error", *source, "-f", "wav", "-"]
        done = subprocess.run(command, capture_output=True, check=False)
        if not done.returncode:
            return io.BytesIO(done.stdout)
    raise InputError(
        f"{path} is compressed with Shorten, and FFmpeg is missing or could not decode it; install the extra video, "
        f"or convert it with: sph2pipe -f wav {path.name} {path.stem}.wav"
    )


def combine(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    layout = Layout("audio", COLUMNS, (), mfcc.RATE / mfcc.HOP)
    return Sequences([read_frames(path)[0] for path in files.values()], list(files), [None] * len(files), layout=layout)
