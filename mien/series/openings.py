"""A local level needs a past. A sample without a prime gets a simulated one, so that no training row is kept."""

import numpy as np

from mien.data.gaps import interpolated
from mien.data.time_axis import Times
from mien.data.windows import Corpus, Spans, label_runs, span_lengths
from mien.series.transforms.level import LocalLevel, level_of

N_OPENINGS, SHORTEST, MOST_CELLS = 8, 64, 500_000
# Only the seasons' phase of an opening's date matters, so it is moved to about this one.
EPOCH = np.datetime64("2000-01-03", "us")


def simulated_openings(corpus: Corpus, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Openings and their ends: like the start of each class's longest stretch, or of some sequences."""
    schema = corpus.schema
    spans = _examples(corpus)
    level = level_of(schema)
    leading = schema.transforms.leading
    width = len(schema.scale)
    assert level
    length = min(SHORTEST + 4 * level.period + level.taps.shape[1], max(8, MOST_CELLS // width // len(spans)))
    pieces, ends = [], []
    for row, start, stop in spans:
        start += int(np.isnan(corpus.arrays[row][start:stop][:100_000]).all(1).argmin())
        stop = start + min(length, (stop - start + 1) // 2)
        values = np.asarray(corpus.arrays[row][start:stop], float)
        covariates = corpus.frame_covariates(row, start, stop)
        pieces.append(interpolated(leading.forward(values, covariates, leading.start())[0].frames))
        if corpus.is_dated:
            ends.append(_near_epoch(corpus, corpus.times[row].local[stop - 1 : stop], level.period))
    means = np.array([piece.mean(0) for piece in pieces])
    # One series' mean may be one person's value, so without labels each level is moved a little towards another's.
    means = means if schema.classes else means + rng.uniform(0.1, 0.3) * (np.roll(means, 1, 0) - means)
    openings = np.full((len(spans), length, width), np.nan)
    for opening, piece, mean in zip(openings, pieces, means):
        levels = _like(piece, level, rng) - piece.mean(0) + mean
        levels = rng.poisson(levels.clip(0)) if level.is_count else levels
        values = leading.inverse(levels[None], np.zeros((1, schema.n_covariates)), leading.start())[0][0]
        opening[length - len(values) :] = values
    return openings, np.array(ends, "datetime64[us]")


def _examples(corpus: Corpus) -> Spans:
    spans = corpus.whole()
    n_classes = len(corpus.schema.classes)
    if not n_classes:
        return spans[np.unique(np.linspace(0, len(spans) - 1, N_OPENINGS).astype(int))]
    runs = label_runs(corpus, spans)[0]
    labels = np.array([corpus.frame_labels(*run)[0] for run in runs])
    return runs[[np.argmax(span_lengths(runs) * (labels == label)) for label in range(n_classes)]]


def _near_epoch(corpus: Corpus, local: np.ndarray, period: int) -> np.datetime64:
    axis = corpus.schema.local_axis
    n_steps = axis.positions(Times(np.r_[local, [EPOCH]]))[1] / axis.step
    return axis.after(Times(local), np.array([round(n_steps / period) * period])).local[0]


def _like(levels: np.ndarray, level: LocalLevel, rng: np.random.Generator) -> np.ndarray:
    """(time, channel) levels with the same trend, seasons and spectrum. Counts get their rates, without noise."""
    time = np.arange(len(levels))
    basis = np.vander(time, 1 + (len(time) >= SHORTEST // 2))
    smooth = basis @ np.linalg.lstsq(basis, levels)[0]
    for period in level.periods[3 * level.periods <= len(time)]:
        shape = np.array([(levels - smooth)[phase::period].mean(0) for phase in range(period)])
        smooth += shape[time % period]
    if level.is_count:
        return smooth
    # Each wave's phase is drawn anew. The channels share it, which keeps their correlations.
    waves = np.fft.rfft(levels - smooth, axis=0)
    turns = np.exp(2j * np.pi * rng.random((len(waves), 1)) - 1j * np.angle(waves.sum(1, keepdims=True)))
    noise = 0.3 * np.minimum(level.first_spread, levels.std(0) + level.least_spread) * rng.normal(size=levels.shape)
    return smooth + np.fft.irfft(waves * turns, len(levels), axis=0) + noise
