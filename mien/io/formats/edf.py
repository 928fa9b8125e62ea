"""The European Data Format, for EEG and other body signals."""

import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mien.data.sequences import Layout
from mien.errors import InputError, optional
from mien.io.files import reading
from mien.io.options import Options, listed, option
from mien.io.tables.grid import Grid


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    """The signals at `frame_rate`, which is needed if they have several, in their physical units."""
    failures = ValueError, LookupError, ArithmeticError, UserWarning
    with reading(path, *failures), warnings.catch_warnings(action="error", category=UserWarning):
        # A recorder that is stopped leaves the number of records as -1, and edfio then counts them.
        warnings.filterwarnings("ignore", ".*header indicates -1 data records")
        recording = optional("edfio", "edf").read_edf(path, lazy_load_data=False)
        rates = [signal.sampling_frequency for signal in recording.signals]
        if not rates:
            raise InputError(
                f"{path} has no signal; if it holds a recording's annotations, give it as --labels (labels=)"
            )
        commonest = max(rates, key=lambda rate: (rates.count(rate), rate))
        rate = options.frame_rate or (like and like.frame_rate) or commonest
        signals = [signal for signal in recording.signals if signal.sampling_frequency == rate]
        table = pd.DataFrame(dict(enumerate(signal.data for signal in signals)))
        table.columns = [signal.label for signal in signals]
        if not recording.is_continuous:
            raise InputError(f"{path} has breaks between its records, which mien cannot read")
    if not signals:
        raise InputError(f"{path} has no signal at {rate:g} a second; its rates are {listed(sorted(set(rates)))}")
    others = [signal.label for signal in recording.signals if signal.sampling_frequency != rate]
    if others and not options.frame_rate and not like:
        raise InputError(
            f"{path} has signals at {listed([f'{rate:g}' for rate in sorted(set(rates))])} a second, and one model "
            f"reads one rate; choose it, as in {option('frame_rate', rate)}"
        )
    grid = Grid.of_frame(table, str(path))
    if others:
        grid.heading.notes.append(f"left out signals at other rates: {listed(others)}")
    return replace(grid, frame_rate=rate)
