"""A fitted model taken one frame at a time."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from mien.data.randomness import Seed
from mien.data.sequences import Label, Layout, Sequences, as_label
from mien.data.windows import Corpus
from mien.errors import InputError, check_limit
from mien.estimators.checks import check_count
from mien.estimators.sampling import checked_temperature, encoded_controls, generators
from mien.estimators.steering import steering_of
from mien.estimators.styles import Blend, style_weights
from mien.fitted import Fitted
from mien.inference import generation
from mien.inference.filtering import Filter
from mien.inference.live import LiveRun
from mien.inference.single_frames import FrameScorer
from ppl_models.emissions import BY_NAME

Frame: TypeAlias = ArrayLike | Mapping[str, float] | pd.Series


class Stream:
    """Made by `SequenceModel.stream`. Each call takes the same time and memory however long the stream has run.

    Observed and generated frames may alternate: each follows all that came before. A call that raises leaves
    the stream as it was.

    Args:
        fitted: The model's `fitted_`.
        random_state: Seeds the forecasts and the generated frames.
    """

    def __init__(self, fitted: Fitted, random_state: Seed) -> None:
        schema = fitted.schema
        self._fitted, self._filter = fitted, Filter.start(fitted)
        self._run: LiveRun | None = None
        self._rng, self._generator = generators(random_state)
        self._covariates = encoded_controls(schema, None, 1)
        self._style: tuple[Blend, np.ndarray | None] = None, None
        length = max(generation.TAIL, 2 * fitted.pair.shape.order + (schema.memory.length if schema.memory else 0))
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=length)
        self._n_unfiltered, self._scorers = 0, dict[bytes, FrameScorer]()

    def observe(self, frame: Frame, label: Label | None = None, covariates: Frame | None = None) -> float:
        """Take the next frame.

        Args:
            frame: (channel,) values with NaN in gaps, or a Series or dict, which is matched by name.
            label: The frame's label, if it is known.
            covariates: (n,) values. Left out, they are taken from a named frame, or else keep their last values.

        Returns:
            The frame's surprise in nats, as `SequenceModel.surprise` gives it.
        """
        schema, values = self._fitted.schema, self._values(frame)
        if (
            covariates is None
            and isinstance(frame, Mapping | pd.Series)
            and {*schema.layout.covariates} <= {*frame.keys()}
        ):
            covariates = [frame[name] for name in schema.layout.covariates] or None  # type: ignore[index, call-overload]
        controls, labels = self._controls(covariates), schema.encode_labels(as_label(label))
        self._filter, log_p = self._caught_up().step(
            schema.encode(values[None]), labels, controls, self._scorer(controls)
        )
        self._covariates, self._run, self._n_unfiltered = controls, None, 0
        self._recent.append((values, controls[0]))
        return 0.0 - log_p

    def forecast(self, n_steps: int, n_draws: int = 100, *, covariates: ArrayLike | None = None) -> np.ndarray:
        """Draw what may come next. The stream stays where it is.

        Args:
            n_steps: Frames ahead.
            n_draws: How many continuations.
            covariates: (n,) or (step, n) known values. Left out, they keep their last values.

        Returns:
            (draw, step, channel) values.
        """
        fitted, state = self._fitted, self._caught_up()
        size = check_count("n_steps", n_steps) * check_count("n_draws", n_draws) * len(fitted.schema.scale)
        check_limit("generated values", size)
        controls = self._covariates if covariates is None else encoded_controls(fitted.schema, covariates, n_steps)
        past, classes = state.chains(n_draws, self._rng)
        weights = classes[:, None, None] == np.arange(fitted.pair.shape.n_classes)
        side = generation.side_of(fitted.pair.model, weights, controls).expand(-1, n_steps, -1)
        frames = generation.run_on(fitted.forecaster, past, state.levels, side, 1.0, self._generator, True)
        return fitted.schema.decode(frames)

    def generate(
        self,
        style: Blend = None,
        *,
        speed: float | None = None,
        turn: float | None = None,
        covariates: Frame | None = None,
        temperature: float | None = None,
    ) -> np.ndarray:
        """Make the next frame. Any argument may change from one frame to the next.

        Motion eases into a new style, and is steered as `sample` steers it. Its feet are not planted, since
        planting looks ahead.

        Args:
            style: A label, or a blend such as {"cat": 0.7, "drunk": 0.3}. Left out, the style stays.
            speed: For motion, in the file's units a second. Left out, the style's usual speed.
            turn: For motion, in degrees a second, to the left. Left out, straight on.
            covariates: (n,) values. Left out, they keep their last values.
            temperature: Scales the emission's noise, as in `sample`.

        Returns:
            (channel,) values.
        """
        fitted, controls = self._fitted, self._controls(covariates)
        temperature = checked_temperature(fitted, temperature)
        steering = None if speed is None and turn is None else steering_of(fitted, speed, turn)
        if steering and steering.roams:
            raise InputError("a stream's turn is a number of degrees a second")
        if style is not None and style != self._style[0]:
            weights = style_weights(fitted.schema, style, 1, 1)[0]
            self._style = dict(style) if isinstance(style, Mapping) else style, weights
        self._run = self._run or self._started(controls)
        frame = self._run.step(self._style[1], controls[0], steering, temperature)
        self._covariates, self._n_unfiltered = controls, self._n_unfiltered + 1
        self._recent.append((frame.copy(), controls[0]))
        return frame

    def _scorer(self, controls: np.ndarray) -> FrameScorer | None:
        pair, key = self._fitted.pair, controls.tobytes()
        if key not in self._scorers and FrameScorer.serves(pair):
            side = generation.side_of(pair.model, np.eye(max(1, pair.shape.n_classes), pair.shape.n_classes), controls)
            self._scorers = {key: FrameScorer(pair, side)}
        return self._scorers.get(key)

    def _controls(self, covariates: Frame | None) -> np.ndarray:
        return self._covariates if covariates is None else encoded_controls(self._fitted.schema, covariates, 1)  # type: ignore[arg-type]

    def _values(self, frame: Frame) -> np.ndarray:
        schema = self._fitted.schema
        if isinstance(frame, Mapping | pd.Series):
            names, frame = tuple(map(str, frame.keys())), [value for _, value in frame.items()]
            if schema.layout.columns and names not in (schema.layout.columns, tuple(map(str, range(len(names))))):
                frame = [frame[place] for place in Layout(columns=names).places_of(schema.layout.columns)]
        try:
            values = np.array(frame, float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError(f"a frame is {len(schema.scale)} numbers: {error}") from error
        if values.shape != schema.scale.shape:
            raise InputError(f"a frame is {len(schema.scale)} numbers, not an array of shape {values.shape}")
        low, high = BY_NAME[schema.emission].bounds
        if (wrong := (np.abs(values) > 1e30) | (values < low) | (values > high)).any():
            name, value = schema.columns[wrong.argmax()], values[wrong.argmax()]
            raise InputError(f"channel {name}: {value:g} is not a possible {schema.emission} value; use NaN for a gap")
        return values

    def _caught_up(self) -> Filter:
        """The filter after the frames that were generated since it last ran."""
        if not self._n_unfiltered:
            return self._filter
        values, controls = map(np.array, zip(*list(self._recent)[-self._n_unfiltered :]))
        state, schema = self._filter, self._fitted.schema
        if self._run and len(state.belief) > 1:
            state = replace(state, belief=self._run.weights.clip(0) / self._run.weights.clip(0).sum())
        return state.primed(schema.encode(values), controls)

    @torch.no_grad()
    def _started(self, controls: np.ndarray) -> LiveRun:
        fitted, schema = self._fitted, self._fitted.schema
        past, (label,) = self._filter.chains(1, self._rng)
        weights = (np.arange(len(schema.classes)) == label).astype(float)
        if not self._recent:
            return LiveRun(
                fitted, None, None, weights if self._style[1] is None else self._style[1], controls[0], self._generator
            )
        if fitted.sampler:
            values, known = map(np.array, zip(*self._recent))
            covariates = [known * schema.covariate_scale + schema.covariate_centre] if known.size else None
            clip = Sequences([values], [""], [schema.classes[label] if schema.classes else None], covariates)
            corpus = generation.with_controls(fitted, Corpus(clip, schema))
            side = generation.side_of(fitted.sampler.pair.model, weights, corpus.covariates[0][None, -1:])
            past = generation.past_at(fitted.sampler.pair, corpus, (0, len(values)), side, self._generator)
        return LiveRun(fitted, past, self._filter.levels, weights, controls[0], self._generator)
