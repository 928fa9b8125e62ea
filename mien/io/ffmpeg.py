"""Where FFmpeg is."""

import importlib
import shutil


def find_ffmpeg() -> str | None:
    """The one that the video extra brings, or else the system's."""
    try:
        return importlib.import_module("imageio_ffmpeg").get_ffmpeg_exe()
    except (ImportError, RuntimeError):
        return shutil.which("ffmpeg")
