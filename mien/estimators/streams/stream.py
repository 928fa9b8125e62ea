"""A fitted model taken one frame at a time."""

import warnings
from collections import deque
from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from mien.animation.posing import Pose
from mien.animation.requests import steering_of
from mien.animation.wearing import Wearer
from mien.core import generation
from mien.core.free_runs import Occasion
from mien.core.past import Past
from mien.data.frames import Frame, encoded_controls, frame_controls, frame_values
from mien.data.randomness import Seed
from mien.data.sequences import Label, Sequences, as_label
from mien.data.styles import Blend, style_weights
from mien.errors import InputError, check_count, check_limit
from mien.estimators import coming
from mien.estimators.sampling import WITHOUT_START, checked_temperature, generators, local_time
from mien.estimators.stand_in import stand_in
from mien.estimators.streams.alarms import LiveAlarms
from mien.estimators.streams.clock import StreamClock
from mien.estimators.streams.state import pack_state, unpack_state
from mien.fitted import Fitted
from mien.io.files import PathLike, existing
from mien.io.motion import as_clip
from mien.io.retargeting import Destination, Joints
from mien.motion.skeleton import Clip
from mien.series import forecasting
from mien.series.alarms.ranges import FALSE_ALARMS
from mien.series.alarms.watching import Watcher
from mien.series.outgrown import outgrown
from mien.storage import networks
from mien.storage.model_file import Arrays, write_model

# The attributes that are saved as they are.
STATE = ("past", "before_last", "clock", "label", "covariates", "changes", "alarms")
# The frames on which the match with another skeleton is measured.
SAMPLED_FRAMES = 240


class Stream:
    """Made by `SequenceModel.stream`. Each call takes the same time and memory however long the stream has run.

    Observed and generated frames may alternate: each follows all that came before. A call that raises leaves
    the stream as it was.

    Args:
        fitted: The model's `fitted_`.
        random_state: Seeds the forecasts and the generated frames.
        start: The date and time of the first frame.
        false_alarms: The share of ordinary frames that its alarms may flag.
    """

    def __init__(
        self, fitted: Fitted, random_state: Seed, start: Any = None, false_alarms: float = FALSE_ALARMS
    ) -> None:
        first = None if start is None else local_time(start)
        if first is not None:
            fitted = replace(fitted, generator=fitted.generator.starting_at(first))
        self._fitted = fitted
        self._past = Past.start(fitted.network)
        self._run: Any = None
        self._wearers: dict[tuple[PathLike, str], Wearer] = {}
        self._poser = fitted.generator.poser()
        self._rng, self._generator = generators(random_state)
        self._covariates = encoded_controls(fitted.schema, None, 1)
        self._style: tuple[Blend, np.ndarray | None] = None, None
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=generation.TAIL)
        self._n_generated = 0
        self._clock = StreamClock.of(fitted.schema, first)
        self._label = np.array([-1])
        self._before_last = self._past
        self._alarms = LiveAlarms(Watcher.start(fitted.usual), false_alarms)
        self._changes = np.zeros(len(fitted.schema.covariate_centre), bool)
        """Which of the user's covariates have changed between observed frames."""

    def observe(
        self, frame: Frame, label: Label | None = None, covariates: Frame | None = None, *, time: Any = None
    ) -> float:
        """Take the next frame.

        Args:
            frame: (channel,) values with NaN in gaps, or a Series or dict, which is matched by name.
            label: The frame's label, if it is known.
            covariates: (n,) values. Left out, they are taken from a named frame, or else keep their last values.
            time: The frame's time. Left out, it is the name of a Series if that is a time, the frame's time column,
                or else one step after the last. Skipped steps are gaps, and a time that goes back is refused.

        Returns:
            The frame's surprise in nats, as `SequenceModel.surprise` gives it.
        """
        schema = self._fitted.schema
        values = frame_values(schema, frame)
        given = frame_controls(schema, frame, covariates)
        clock = self._clock.at(frame, time)
        n_steps = clock.steps_since(self._clock) if self._recent else 1
        now = clock.local_after(0, 1)
        if now is None and schema.calendar.width and not self._recent:
            warnings.warn(WITHOUT_START, UserWarning, stacklevel=2)
        controls = self._covariates if given is None else given
        controls = schema.dated(controls, now)
        labels = schema.encode_labels(as_label(label))
        before = self._after_gap(n_steps - 1) if n_steps else self._before_last
        past, log_p, blamed = before.run(values[None], labels, controls)
        if self._recent:
            self._changes |= np.ptp(schema.decode_covariates(np.r_[self._covariates, controls]), axis=0) > 0
        if n_steps < 0:
            # The clocks went back, and the model has had this step already.
            return 0.0 - float(log_p[0])
        self._alarms.take(self._fitted, (values[None], controls, np.c_[-log_p, blamed]), n_steps, clock)
        self._before_last = before
        self._past = past
        self._clock = clock
        self._label = labels
        self._covariates = controls
        self._run = None
        self._n_generated = 0
        self._recent.extend([(np.nan * values, controls[0])] * min(n_steps - 1, generation.TAIL))
        self._recent.append((values, controls[0]))
        if self._poser:
            self._poser.follow(values)
        return 0.0 - float(log_p[0])

    @property
    def flagged(self) -> bool:
        """Whether the last observed frame raised an alarm."""
        return self._alarms.is_flagged

    def alarms(self) -> pd.DataFrame:
        """List the episodes so far, of which the latest may still go on. Only the last 10,000 flags are kept.

        Returns:
            Their start, end, kind and channel, as `SequenceModel.alarms` gives them.
        """
        return self._alarms.table(self._fitted.schema.columns)

    def save(self, path: PathLike) -> None:
        """Write the stream with its model to one file. `mien.load` gives a stream that goes on from here.

        Generated motion goes on from its last frames, with a figure that starts at the origin again.

        Args:
            path: Any name; .mien is usual.
        """
        self._past = self._caught_up()
        self._n_generated = 0
        self._run = None
        document, arrays = networks.pack(self._fitted)
        state = {name: getattr(self, f"_{name}") for name in STATE}
        state |= {"recent": list(self._recent), "rng": self._rng.bit_generator.state}
        state["generator"] = self._generator.get_state()
        document["state"] = pack_state(state, arrays, self._fitted.network)
        write_model(path, "stream", document, arrays)

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        fitted = networks.unpack(document, arrays, device)
        stream = cls(fitted, 0)
        state = unpack_state(document["state"], arrays, fitted.network)
        fresh, stored = _arrays(stream._past, stream._alarms), _arrays(state["past"], state["alarms"])
        if any(start.size and start.shape != other.shape for start, other in zip(fresh, stored, strict=True)):
            raise ValueError("its state does not match its model")
        for name in STATE:
            setattr(stream, f"_{name}", state[name])
        stream._recent.extend(state["recent"])
        stream._rng.bit_generator.state = state["rng"]
        stream._generator.set_state(state["generator"].cpu())
        return stream

    def forecast(self, n_steps: int, n_draws: int = 100, *, covariates: ArrayLike | None = None) -> np.ndarray:
        """Draw what may come next. The stream stays where it is.

        Args:
            n_steps: Frames ahead.
            n_draws: How many continuations.
            covariates: (n,) or (step, n) known values. Only those that have not changed may be left out.

        Returns:
            (draw, step, channel) values.
        """
        fitted = self._fitted
        size = check_count("n_steps", n_steps) * check_count("n_draws", n_draws) * len(fitted.schema.scale)
        check_limit("generated values", size)
        schema = fitted.schema
        noise = self._rng, self._generator
        steps = self._clock.steps_ahead(n_steps)
        if covariates is None:
            coming.check_steady(schema, self._changes, "the stream", "covariates=")
        controls = self._covariates if covariates is None else encoded_controls(schema, covariates, n_steps)
        controls = np.broadcast_to(controls, (n_steps, controls.shape[1]))
        times = self._clock.local_after(1, steps.max() + 2)
        known = schema.dated(controls[coming.frames_of(steps, steps.max() + 1)], times)
        made = forecasting.forecasts(fitted.network, [(self._caught_up(), -1)], [known], n_draws, *noise)
        draws = next(made)[:, steps]
        if self._recent and (channels := outgrown(schema, (recent := self._recent_frames())[0])).any():
            other, part = stand_in(schema, recent, channels)
            made = coming.forecasts(other.network, part, [schema.decode_covariates(controls)], n_draws, noise)
            draws[..., channels] = next(made)
        return draws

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

        Motion eases into a new style, and is steered as `sample` steers it. Its standing feet are held, and at
        speed 0 it comes to a stop. `pose` then has the figure in the world.

        Args:
            style: A label, or a blend such as {"cat": 0.7, "drunk": 0.3}. Left out, the style stays.
            speed: For motion, in the file's units a second. Left out, the style's usual speed.
            turn: For motion, in degrees a second, to the left. Left out, straight on.
            covariates: (n,) values. Left out, they keep their last values.
            temperature: Scales the emission's noise, as in `sample`.

        Returns:
            (channel,) values.
        """
        fitted = self._fitted
        now = self._clock.local_after(1, 2)
        controls = fitted.schema.dated(self._controls(covariates), now)
        temperature = checked_temperature(fitted, temperature)
        is_steered = speed is not None or turn is not None
        steering = steering_of(fitted.schema.layout, fitted.gait, speed, turn) if is_steered else None
        if steering and steering.roams:
            raise InputError("a stream's turn is a number of degrees a second")
        if style is not None and style != self._style[0]:
            weights = style_weights(fitted.schema, style, 1, 1)[0]
            self._style = dict(style) if isinstance(style, Mapping) else style, weights
        self._run = self._run or self._started(controls, temperature)
        step = partial(self._run.step, self._style[1], controls[0], temperature)
        frame = step(steering) if steering else step()
        if self._poser:
            standing = getattr(self._run, "standing", None)
            frame = self._poser.step(frame, self._run.weights, standing, steering is None)
        self._covariates = controls
        self._clock = self._clock.stepped()
        self._n_generated += 1
        self._recent.append((frame.copy(), controls[0]))
        if self._n_generated == self._recent.maxlen:
            self._past = self._caught_up()
            self._n_generated = 0
        return frame

    @property
    def pose(self) -> Pose | None:
        """The last generated frame of motion as a figure in the world. It is None before that, and for other data.

        It has `names`, `positions`, `rotations` and `root`. The figure starts at the origin.
        """
        return self._poser.pose if self._poser else None

    def pose_on(self, onto: PathLike, joints: Joints = None) -> Pose | None:
        """Give the last generated frame on another skeleton. The first call for each file finds the match.

        Args:
            onto: A .bvh file, or a glTF or VRM character.
            joints: Corrections of the match, as for `mien.retarget`.

        Returns:
            What `pose` has, in that file's units and with its joints. It is None before the first frame.
        """
        if not self._poser:
            raise InputError("only a stream of motion has a pose")
        if (key := (onto, str(joints))) not in self._wearers:
            self._wearers[key] = Wearer(Destination(existing(onto), joints, plant=False), self._motion_sample())
        if self._poser.clip is None:
            return None
        return self._wearers[key].pose(self._poser.clip, np.degrees(self._poser.heading))

    def _motion_sample(self) -> Clip:
        """Some seconds of an even blend of the styles. The stream's own randomness is not used."""
        schema = self._fitted.schema
        n_classes = len(schema.classes)
        weights = np.full((1, SAMPLED_FRAMES, n_classes), 1 / max(1, n_classes))
        occasion = Occasion(self._covariates, 1.0, *generators(0))
        return as_clip(self._fitted.generator.sample(weights, occasion)[0], schema.layout)

    def _after_gap(self, n_skipped: int) -> Past:
        """The past after so many frames without values, which keep the last label and covariates."""
        past = self._caught_up()
        schema = self._fitted.schema
        if n_skipped < 1:
            return past
        gaps = np.broadcast_to(np.nan, (n_skipped, len(schema.scale)))
        held = np.broadcast_to(self._covariates, (n_skipped, schema.n_covariates))
        controls = schema.dated(held, self._clock.local_after(1, n_skipped + 1))
        first = max(0, n_skipped - generation.TAIL)
        past = past.trusting(gaps[:first], controls[:first])
        return past.run(gaps[first:], self._label.repeat(n_skipped - first), controls[first:])[0]

    def _recent_frames(self) -> Sequences:
        schema = self._fitted.schema
        values, known = map(np.array, zip(*self._recent))
        covariates = [schema.decode_covariates(known)] if schema.n_given else None
        return Sequences([values], ["of the stream"], [None], covariates)

    def _controls(self, covariates: Frame | None) -> np.ndarray:
        return self._covariates if covariates is None else encoded_controls(self._fitted.schema, covariates, 1)  # type: ignore[arg-type]

    def _caught_up(self) -> Past:
        """The past after the frames that were generated since it last moved."""
        past = self._past
        if self._run and len(past.belief) > 1:
            past = replace(past, belief=self._run.weights.clip(0) / self._run.weights.clip(0).sum())
        if not self._n_generated:
            return past
        values, controls = map(np.array, zip(*list(self._recent)[-self._n_generated :]))
        return past.trusting(values, controls)

    @torch.no_grad()
    def _started(self, controls: np.ndarray, temperature: float) -> Any:
        """A run of the generator, which goes on from the frames so far."""
        classes = self._fitted.schema.classes
        origin, (label,) = self._past.origin(1, self._rng)
        weights = (np.arange(len(classes)) == label).astype(float)
        recent = None
        if self._recent:
            recent = replace(self._recent_frames(), labels=[classes[label] if classes else None])
        elif self._style[1] is not None:
            weights = self._style[1]
        occasion = Occasion(controls, temperature, self._rng, self._generator)
        return self._fitted.generator.live(weights, occasion, origin, recent)


def _arrays(past: Past, alarms: LiveAlarms) -> list[np.ndarray]:
    """Those that kernels read, which check no index. One that starts empty may grow."""
    return [*past.reader.before.states[-1], *astuple(alarms.watcher.watch)]
