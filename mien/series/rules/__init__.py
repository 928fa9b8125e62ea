"""Which transforms, calendar and emission a data set gets. docs/how-series.md gives the rules."""

from dataclasses import replace

import numpy as np

from mien.core.defaults import Choices
from mien.core.families import measure
from mien.data.calendar import LONGEST_DAILY_STEP, YEAR, Calendar, natural_periods, step_in_days
from mien.data.gaps import interpolated
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.summary import Summary, natural_emission
from mien.data.windows import Corpus
from mien.errors import InputError
from mien.labels.frames import has_bouts
from mien.labels.regimes import count_regimes, with_regimes
from mien.series.rules import levels
from mien.series.rules.effects import fit_effects, repeats_yearly
from mien.series.rules.sample import Sample
from mien.transforms import Bounds
from mien.transforms.level import LONGEST_PERIOD, MOST_PERIODS

MOST_CHANNELS = 1000
# The context needs this many values to learn from. Its work grows with the channels.
FEWEST_CONTEXT_CELLS, MOST_CONTEXT_CHANNELS = 1000, 400
# Above this median, counts are as good as real numbers, and gain more from a root or a logarithm.
LARGEST_SMALL_COUNT = 20
# Between styles, a level takes over what the labels should explain, so it must earn its place by this factor.
STYLES_HANDICAP = 1.5
MINUTE = 1 / 1440


def choose_schema(sequences: Sequences, choices: Choices, emission: str) -> Schema:
    """Everything that is settled before the network is made. `emission` may be "auto"."""
    schema = _schema_of(sequences, choices, emission)
    if emission == "auto" and schema.emission == "gaussian" and choices.autoregressive == "auto":
        # Around a good linear prediction the noise is small, so a glitch is thousands of deviations off.
        return replace(schema, emission="glitchy_gaussian")
    return schema


def _schema_of(sequences: Sequences, choices: Choices, emission: str) -> Schema:
    summary = Summary(sequences)
    kind = sequences.layout.kind
    is_guess = emission == "auto"
    is_dated = sequences.is_dated
    named = natural_emission(summary, kind, choices.coupled is True, is_dated) if is_guess else emission
    schema = with_regimes(measure(sequences, summary, named, is_guess), choices.n_regimes)
    corpus = Corpus(sequences, schema)
    if choices.holidays and not corpus.is_dated:
        raise InputError("holidays need dates: give a table with a time column, or a DataFrame with dates as its index")
    if kind in ("motion", "audio") or schema.support not in ("real", "tally"):
        are_events = schema.gives_way and _has_calendar_pace(corpus) and choices.autoregressive == "auto"
        return _with_calendar(schema, corpus, choices, are_events) if are_events or choices.holidays else schema
    may_follow = choices.long_memory and choices.autoregressive == "auto" and not choices.n_regimes
    may_follow &= not has_bouts(corpus) or _has_calendar_pace(corpus) or bool(choices.seasons)
    # Dated columns are series, however many.
    may_follow &= schema.active.sum() <= MOST_CHANNELS or _has_calendar_pace(corpus)
    # Labels of whole dated series, such as shops by region, only sort them.
    only_sort = _has_calendar_pace(corpus) and all(len(labels) == 1 for labels in corpus.labels)
    are_styles = len(schema.classes) > 1 and not only_sort
    fits_context = schema.active.sum() <= MOST_CONTEXT_CHANNELS
    may_count = emission == "auto" and may_follow and fits_context and not are_styles and choices.coupled is not True
    if may_count and are_small_counts(summary, corpus):
        schema = measure(sequences, summary, "negative_binomial", is_guess)
    periods = natural_periods(corpus.axis) if corpus.axis and corpus.is_dated else []
    declared = _declared_periods(corpus, choices)
    if schema.support == "tally":
        if not (choices.long_memory and fits_context):
            return _with_calendar(schema, corpus, choices, with_indicators=False)
        schema = _with_calendar(schema, corpus, choices, with_indicators=True)
        sample = Sample.of(Corpus(sequences, schema))
        counts = replace(sample, values=[schema.encode(values) for values in sample.values])
        return replace(schema, steps=(*schema.plain_steps, levels.count_level(counts, periods, declared)))
    constants, scaling = schema.plain_steps
    opening = (*_bounds(summary, choices), constants)
    if may_follow:
        has_cues = fits_context and corpus.lengths.sum() * schema.active.sum() >= FEWEST_CONTEXT_CELLS
        dated = _with_calendar(schema, corpus, choices, has_cues)
        sample = Sample.of(Corpus(sequences, dated))
        handicap = STYLES_HANDICAP if are_styles else None
        are_sensors = schema.active.sum() > 1 and not _has_calendar_pace(corpus)
        if steps := levels.around_level(sample, periods, has_cues, handicap, are_sensors, declared):
            return replace(dated, steps=(*opening, *steps), emission="student_t" if emission == "auto" else emission)
    if choices.seasons:
        raise InputError("seasons need a long memory, so they go with neither regimes nor a chosen autoregression")
    if choices.holidays:
        schema = _with_calendar(schema, corpus, choices, with_indicators=False)
    effects = []
    if schema.n_covariates:
        sample = Sample.of(Corpus(sequences, schema))
        effects = fit_effects(sample, [scaling.apply(values, values) for values in sample.values], [])
    return replace(schema, steps=(*opening, scaling, *effects))


def choose_regimes(sequences: Sequences, emission: str) -> int:
    """What n_regimes="auto" stands for."""
    summary = Summary(sequences)
    named = natural_emission(summary, sequences.layout.kind) if emission == "auto" else emission
    return count_regimes(Corpus(sequences, measure(sequences, summary, named, emission == "auto")))


def _has_calendar_pace(corpus: Corpus) -> bool:
    return corpus.is_dated and corpus.axis is not None and step_in_days(corpus.axis) > MINUTE


def are_small_counts(summary: Summary, corpus: Corpus) -> bool:
    """Counts of events jump about at least as Poisson's do. A sensor that reads whole numbers moves less."""
    if not (grid := summary.grid()):
        return False
    offset, unit = grid
    pieces = [interpolated((values - offset) / unit) for values in Sample.of(corpus).values]
    values = np.concatenate(pieces)
    steps = np.concatenate([np.diff(piece, axis=0) for piece in pieces])
    if not len(steps):
        return False
    # The channels vote, so that one more of them does not change the kind of model.
    jumps = (steps**2).mean(0) / 2 > 0.6 * values.mean(0)
    return bool(np.mean(jumps & (np.median(values, 0) <= LARGEST_SMALL_COUNT)) > 0.8)


def _with_calendar(schema: Schema, corpus: Corpus, choices: Choices, with_indicators: bool) -> Schema:
    if not (corpus.axis and corpus.is_dated):
        return schema
    step = step_in_days(corpus.axis)
    has_year = None
    if choices.seasons is not None:
        has_year = any(_is_a_year(corpus, period) for period in choices.seasons)
    elif (
        schema.support != "binary"
        and step < LONGEST_DAILY_STEP
        and repeats_yearly(Sample.of(corpus).values, YEAR / step)
    ):
        has_year = True
    calendar = Calendar.of(corpus.axis, corpus.times, choices.holidays or "", with_indicators, has_year)
    return replace(schema, calendar=calendar)


def _is_a_year(corpus: Corpus, period: float) -> bool:
    """Whether a period is one that the calendar's harmonics serve."""
    step = step_in_days(corpus.axis) if corpus.axis and corpus.is_dated else np.inf
    return step < LONGEST_DAILY_STEP and abs(period * step - YEAR) < 2


def _declared_periods(corpus: Corpus, choices: Choices) -> list[int] | None:
    """Those of the user's seasons that the level follows."""
    if choices.seasons is None:
        return None
    if max(choices.seasons, default=0) > corpus.lengths.max() + 1:
        raise InputError(f"a season of {max(choices.seasons):g} steps is longer than the {corpus.lengths.max():,} rows")
    periods = sorted({round(period) for period in choices.seasons if not _is_a_year(corpus, period)})
    if len(periods) > MOST_PERIODS or max(periods, default=0) > LONGEST_PERIOD:
        raise InputError(f"beside the year, there may be {MOST_PERIODS} seasons of up to {LONGEST_PERIOD:,} steps")
    return periods


def _bounds(summary: Summary, choices: Choices) -> list[Bounds]:
    is_bounded = (summary.low >= 0) & choices.nonnegative
    return [Bounds(np.where(is_bounded, 0, -np.inf), is_bounded & summary.is_whole)] if is_bounded.any() else []
