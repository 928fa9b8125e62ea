"""Which transforms, calendar and emission a data set gets. docs/how-series.md gives the rules."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mien.core.families import measure
from mien.core.plan import ASKED, Choices, Row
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
from mien.series.transforms.bounds import Bounds
from mien.series.transforms.level import LONGEST_PERIOD, MOST_PERIODS, level_of
from mien.series.transforms.power import Power

MOST_CHANNELS = 1000
# The context needs this many values to learn from. Its work grows with the channels.
FEWEST_CONTEXT_CELLS, MOST_CONTEXT_CHANNELS = 1000, 400
# Above this median, counts are as good as real numbers, and gain more from a root or a logarithm.
LARGEST_SMALL_COUNT = 20
# Between styles, a level takes over what the labels should explain, so it must earn its place by this factor.
STYLES_HANDICAP = 1.5
MINUTE = 1 / 1440


def choose_schema(sequences: Sequences, choices: Choices) -> tuple[Schema, list[Row]]:
    """Everything that is settled before the network is made, and its rows of the plan."""
    summary = Summary(sequences)
    is_guess = choices.emission == "auto"
    emission = choices.emission
    if is_guess:
        emission = natural_emission(summary, sequences.layout.kind, choices.coupled is True, sequences.is_dated)
    schema = with_regimes(measure(sequences, summary, emission, is_guess), choices.n_regimes)
    corpus = Corpus(sequences, schema)
    if (choices.holidays or choices.calendar) and not corpus.is_dated:
        needs = "holidays need" if choices.holidays else "a calendar needs"
        raise InputError(f"{needs} dates: give a table with a time column, or a DataFrame with dates as its index")
    why_no_level = ""
    if sequences.layout.kind in ("motion", "audio") or schema.support not in ("real", "tally"):
        are_events = schema.gives_way and _has_calendar_pace(corpus) and choices.autoregressive == "auto"
        if are_events or choices.holidays or choices.calendar:
            schema = _with_calendar(schema, corpus, choices, are_events)
    else:
        schema, why_no_level = _of_numbers(sequences, summary, corpus, choices)
    if _insists(choices) and not level_of(schema):
        reason = why_no_level or "it is for tables and arrays of real values or counts"
        raise InputError(f"a long memory was asked for, or a power, which needs one; but {reason}")
    if is_guess and schema.emission == "gaussian" and choices.autoregressive == "auto":
        # Around a good linear prediction the noise is small, so a glitch is thousands of deviations off.
        schema = replace(schema, emission="glitchy_gaussian")
    return schema, list(_rows(schema, why_no_level))


def _of_numbers(sequences: Sequences, summary: Summary, corpus: Corpus, choices: Choices) -> tuple[Schema, str]:
    """The schema of real values or counts, and why it has no local level, if it has none."""
    schema = corpus.schema
    width = schema.active.sum()
    is_guess = choices.emission == "auto"
    why_no_level = _why_no_level(corpus, choices)
    # Labels of whole dated series, such as shops by region, only sort them.
    only_sort = _has_calendar_pace(corpus) and all(len(labels) == 1 for labels in corpus.labels)
    are_styles = len(schema.classes) > 1 and not only_sort
    fits_context = width <= MOST_CONTEXT_CHANNELS
    must_be_real = are_styles or choices.coupled is True or choices.power is not None
    if is_guess and fits_context and not (why_no_level or must_be_real) and are_small_counts(summary, corpus):
        schema = measure(sequences, summary, "negative_binomial", is_guess)
    periods = natural_periods(corpus.axis) if corpus.axis and corpus.is_dated else []
    declared = _declared_periods(corpus, choices)
    if schema.support == "tally":
        if choices.power is not None:
            raise InputError("a power is for real values, so it does not go with an emission of counts")
        if not (choices.long_memory and fits_context):
            reason = f"the counts have over {MOST_CONTEXT_CHANNELS} channels" if choices.long_memory else why_no_level
            return _with_calendar(schema, corpus, choices, with_indicators=False), reason
        schema = _with_calendar(schema, corpus, choices, with_indicators=True)
        sample = Sample.of(Corpus(sequences, schema))
        counts = replace(sample, values=[schema.encode(values) for values in sample.values])
        return replace(schema, steps=(*schema.plain_steps, levels.count_level(counts, periods, declared))), ""
    if choices.power not in (None, 1) and summary.low[schema.active].min() < 0:
        raise InputError("a power is for values that are never negative; leave it out, and each channel gets its own")
    constants, scaling = schema.plain_steps
    opening = (*_bounds(summary, choices), constants)
    if not why_no_level:
        has_cues = fits_context and corpus.lengths.sum() * width >= FEWEST_CONTEXT_CELLS
        dated = _with_calendar(schema, corpus, choices, has_cues)
        wish = levels.Wish(declared, choices.power, _insists(choices) or bool(choices.seasons))
        handicap = STYLES_HANDICAP if are_styles else None
        are_sensors = width > 1 and not _has_calendar_pace(corpus)
        sample = Sample.of(Corpus(sequences, dated))
        if steps := levels.around_level(sample, periods, has_cues, handicap, are_sensors, wish):
            return replace(dated, steps=(*opening, *steps), emission="student_t" if is_guess else choices.emission), ""
        why_no_level = f"a short autoregression serves these {'styles' if are_styles else 'channels'} as well"
    if choices.seasons:
        raise InputError(f"seasons need a long memory, and {why_no_level}")
    if choices.holidays or choices.calendar:
        schema = _with_calendar(schema, corpus, choices, with_indicators=False)
    effects = []
    if schema.n_covariates:
        sample = Sample.of(Corpus(sequences, schema))
        effects = fit_effects(sample, [scaling.apply(values, values) for values in sample.values], [])
    return replace(schema, steps=(*opening, scaling, *effects)), why_no_level


def _insists(choices: Choices) -> bool:
    """Whether the user's arguments call for a local level."""
    return choices.long_memory == "always" or choices.power not in (None, 1)


def _why_no_level(corpus: Corpus, choices: Choices) -> str:
    """What rules a local level out before it is tried, if anything does."""
    if not choices.long_memory:
        return "it was turned off"
    if choices.autoregressive != "auto":
        return "the chosen autoregression takes its place"
    if choices.n_regimes:
        return "it would take over what the regimes should explain"
    # Dated columns are series, however many, and whatever their labels.
    if _has_calendar_pace(corpus) or _insists(choices):
        return ""
    if has_bouts(corpus) and not choices.seasons:
        return "it would take over what the marks should explain"
    is_too_wide = corpus.schema.active.sum() > MOST_CHANNELS
    return f"there are over {MOST_CHANNELS:,} channels without dates" if is_too_wide else ""


def _rows(schema: Schema, why_no_level: str) -> Iterator[Row]:
    if level := level_of(schema):
        yield "long_memory", True, "each series is followed by its own level, trend and spread"
        seasons = [f"{period} steps" for period in level.periods]
        if "year" in schema.calendar.parts:
            seasons.append("the year")
        reason = "from the dates and the values" if schema.layout.details.get("clock") else "from the values"
        yield "seasons", ", ".join(seasons) or "none", reason
    elif why_no_level:
        yield "long_memory", False, why_no_level
    if schema.transforms.find(Bounds):
        yield "nonnegative", True, "some channels never fell below zero"
    if power := schema.transforms.find(Power):
        powers = [f"{exponent:g}" if exponent else "0 (log)" for exponent in sorted(set(power.power))]
        yield "power", ", ".join(powers), "the spread grows with the level"
    if schema.calendar.parts:
        yield "calendar", ", ".join(schema.calendar.parts), "the dates go through these often enough"
    if schema.calendar.country:
        yield "holidays", schema.calendar.country, ASKED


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
    elif schema.support != "binary" and step < LONGEST_DAILY_STEP:
        has_year = True if repeats_yearly(Sample.of(corpus).values, YEAR / step) else None
    calendar = Calendar.of(corpus.axis, corpus.times, choices.holidays or "", with_indicators, has_year)
    if choices.calendar is not None:
        if "year" in choices.calendar and step * corpus.lengths.max() < YEAR - 2 * step:
            raise InputError("the calendar's year needs a series of a year or more")
        if has_year and choices.seasons and "year" not in choices.calendar:
            raise InputError("a season of a year is the calendar's year; add that to the calendar")
        calendar = replace(calendar, parts=choices.calendar)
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
