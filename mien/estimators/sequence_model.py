"""The estimator for sequences."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from datetime import datetime
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from mien.animation.requests import steering_of
from mien.core import posterior, scoring, votes
from mien.core.plan import Choices
from mien.core.surprise import log_densities, surprise
from mien.data.calendar import WIDTHS
from mien.data.local_clock import on_wall_clock
from mien.data.novelty import warn_of_novelty
from mien.data.randomness import Seed
from mien.data.sequences import Covariates, Labels, Layout, SequenceData, Sequences
from mien.data.styles import Style, style_weights
from mien.data.windows import Corpus
from mien.errors import InputError, check_choice, check_count, check_limit
from mien.estimators import coming, sampling
from mien.estimators.checks import check_device, check_seasons
from mien.estimators.gaps import by_frame, filled, gap_filler, joined
from mien.estimators.splitting import can_stratify
from mien.estimators.stored import Stored, label_array, stored_parameters
from mien.estimators.streams.stream import Stream
from mien.estimators.watched import Watching
from mien.fitted import Fitted
from mien.io.data_frames import QUANTILES, Given, Tables, as_read_by, checked_quantiles, given
from mien.io.files import PathLike, check_writable
from mien.io.inference_data import inference_data
from mien.labels import segments
from mien.labels.found import Found
from mien.motion.cleaning import without_still_ends
from mien.series import totals
from mien.series.alarms.ranges import FALSE_ALARMS
from mien.series.joint import has_ids
from mien.series.rules import choose_regimes
from mien.storage import networks as storage
from mien.storage.model_file import Arrays
from mien.training.fit import Run, fit
from mien.training.published import PAPERS, as_published
from ppl_models import Batch
from ppl_models.emissions import BY_NAME


@dataclass(repr=False, eq=False)
class SequenceModel(Watching, Stored):
    """A temporal sigmoid belief network whose weights depend on a style or on covariates.

    With frames v, binary hidden units h and side information y (the label and the covariates):

        h_t ~ Bernoulli(sigmoid(W1(y) h_past + W3(y) v_past + B y))
        v_t ~ emission(linear prediction from v_past + W2(y) h_t + W4(y) v_past + C y)

    Every method takes its data in the same forms. `sequences` is what `mien.read_sequences` returns, a list of
    (time, channel) arrays or DataFrames, one DataFrame, or one 3-D array. NaN is a gap, and named columns are
    matched by name. `labels` and `covariates` have one entry for each sequence, which is one value or one for
    each frame; a label of None is unknown. Results are in the data's own units and labels.

    Args:
        n_hidden: Binary units, or one number for each layer. "auto" is 100, or one where they add nothing.
        n_factors: Factors of each styled weight matrix. None gives one dense matrix for each label.
        order: Frames of history that the network reads.
        emission: "gaussian", "glitchy_gaussian", "student_t", "negative_binomial", "bernoulli", "keyboard", "count",
            or your own.
        autoregressive: How past frames reach the present. True or "styled": by style, as in the papers. False or
            "none": not at all. "shared": by one map for all styles.
        coupled: Whether the channels of a frame depend on each other, given the hidden units.
        max_steps: The most training steps; 0 keeps the closed-form start. Training stops sooner when held-out
            data stops improving.
        random_state: The same seed gives the same model.
        device: "cpu" or "cuda". Models of the default size are quicker on the CPU.
        progress: Whether to show a progress bar.
        discount: NVIL's credit for later frames, from 0 (local, as in the papers) to 1 (unbiased).
        label_features: What the classifier reads: "levels" of the channels, or also "codes" of windows.
        n_regimes: Find this many persistent styles in the unlabelled frames. "auto" chooses how many.
        long_memory: Whether each series may be followed by its own level, trend, seasons and spread, which a
            context then reads. It applies to real values and counts while `autoregressive` is "auto".
            "always" keeps it where a short autoregression serves as well.
        holidays: A country such as "US", or a region such as "DE-BY", whose holidays are side information.
        nonnegative: Whether a channel that was never negative stays so, and stays whole if it always was.
        gradient: How the guide learns: "nvil", as in the papers, or "pathwise". "auto" depends on the emission.
        seasons: Their periods in steps, such as [7, 365.25]. Left out, they are found from the dates and the values.
        paper: "tsbn", "ctsbn", "fctsbn" or "hmsbn" for just that published model; see `mien.papers`.
        power: What series are raised to, from 1 (as they are) to 0 (the logarithm). Left out, each gets its own.
        calendar: Which of "year", "hour", "weekday" and "month" are side information. Left out, the dates decide.

    Attributes:
        classes_: (class,) labels.
        layout_: What the channels are.
        pair_: The Pyro model and guide that predict and score.
        sampler_: The pair that `sample` runs. For motion it is a second network; otherwise it is `pair_`.
        plan_: What was chosen, and why. It prints as a short table.
        history_: The objective at each check during training.
    """

    _kind = "sequence"

    n_hidden: int | tuple[int, ...] | str = "auto"
    n_factors: int | None = 50
    order: int | str = "auto"
    emission: str = "auto"
    autoregressive: bool | str = "auto"
    coupled: bool | str = "auto"
    max_steps: int | None = None
    random_state: Seed = None
    device: str = "cpu"
    progress: bool = True
    _: KW_ONLY
    discount: float = 0.0
    label_features: str = "auto"
    n_regimes: int | str = 0
    long_memory: bool | str = True
    holidays: str | None = None
    nonnegative: bool = True
    gradient: str = "auto"
    seasons: Sequence[float] | None = None
    paper: str | None = None
    power: float | None = None
    calendar: Sequence[str] | None = None

    def fit(
        self,
        sequences: SequenceData,
        labels: Labels = None,
        covariates: Covariates = None,
        validation: SequenceData | tuple | None = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from any mix of labelled, partly labelled and unlabelled sequences.

        Args:
            sequences: (time, channel) each.
            labels: One for each sequence or frame. They replace those that the sequences carry.
            covariates: (n,) or (time, n) for each sequence.
            validation: Sequences, or a tuple (sequences, labels[, covariates]), that say when to stop. Without
                it a tenth of the data is held out.
            checkpoint: A file in which training keeps its state.
            resume: Whether to go on from that file.

        Returns:
            The model.
        """
        choices = self._choices()
        path = None if checkpoint is None else check_writable(checkpoint)
        data = as_read_by(None, sequences, labels, covariates)
        if self.n_regimes == "auto":
            choices = replace(choices, n_regimes=choose_regimes(without_still_ends(data), self.emission))
        parts = validation if isinstance(validation, tuple) else (validation,)
        held_out = None if validation is None else lambda layout: as_read_by(layout, *parts)
        self._adopt(fit(data, held_out, choices, Run(self.random_state, self.progress, path, resume)))
        return self

    def predict_next(
        self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None, *, as_frame: bool = False
    ) -> list[np.ndarray] | Tables:
        """Predict each frame from the frames before it.

        Args:
            sequences, labels, covariates: As in `fit`.
            as_frame: Return DataFrames with the data's index and names.

        Returns:
            (time, channel) means for each sequence.
        """
        data = self._read(sequences, labels, covariates)[0]
        means = self._by_frame(lambda corpus: scoring.next_values(self.fitted_.network, corpus), data.data)
        return data.framed(means, data.data.columns) if as_frame else means

    def forecast(
        self,
        sequences: SequenceData,
        n_steps: int,
        labels: Labels = None,
        n_draws: int = 100,
        *,
        covariates: Covariates = None,
        future_covariates: Covariates | pd.DataFrame = None,
        random_state: Seed = 0,
        as_frame: bool = False,
        quantiles: Sequence[float] = QUANTILES,
        total: bool | str | Sequence[object] = False,
    ) -> np.ndarray | Tables:
        """Draw continuations of each sequence. Labels keep their last values.

        Args:
            sequences, labels, covariates: As in `fit`.
            n_steps: Frames ahead.
            n_draws: How many continuations of each.
            future_covariates: (n,) or (step, n) for each sequence, or one DataFrame like the data's, with its ids
                and times. Only covariates that never changed in a sequence may be left out.
            random_state: The same seed gives the same draws.
            as_frame: Return DataFrames over the coming times, where `table["mean"]` and `table["q05"]`, "q25",
                "q50", "q75" and "q95" each have a column for each channel.
            quantiles: Those of the DataFrames, between 0 and 1.
            total: True sums the draws over all sequences. The name of a column, such as a region, or a group for each
                sequence, gives a sum for each group, in the order in which they first come.

        Returns:
            (sequence or group, draw, step, channel) values. Series that moved together are drawn together, so any
            sum over them has the right spread.
        """
        data, corpus = self._read(sequences, labels, covariates)
        fitted = self.fitted_
        n_rows = len(corpus.lengths)
        width = len(corpus.schema.scale)
        shape = n_rows, check_count("n_draws", n_draws), check_count("n_steps", n_steps), width
        groups = totals.groups_of(data, total)
        check_limit("generated values", np.prod(shape[1:], dtype=float) * (len(set(groups)) if groups else n_rows))
        futures = coming.coming_covariates(fitted.schema, data, future_covariates, n_steps)
        noise = sampling.generators(random_state)
        is_joint = bool(groups) or has_ids(fitted.network, data.data)
        forecasts = coming.forecasts(fitted.network, data.data, futures, n_draws, noise, is_joint)
        if groups:
            return totals.summed(data, groups, forecasts, checked_quantiles(quantiles) if as_frame else None)
        try:
            if as_frame:
                return data.forecasts(forecasts, data.data.columns, checked_quantiles(quantiles))
            return np.fromiter(forecasts, np.dtype((float, shape[1:])), n_rows) if n_rows > 1 else next(forecasts)[None]
        except MemoryError as error:
            raise InputError(f"{np.prod(shape):,} values do not fit in memory; ask for fewer steps or draws") from error

    def score_samples(
        self,
        sequences: SequenceData,
        labels: Labels = None,
        covariates: Covariates = None,
        *,
        bound: str = "elbo",
        n_draws: int = 8,
    ) -> np.ndarray:
        """Bound each sequence's log-likelihood from below.

        Args:
            sequences, labels, covariates: As in `fit`.
            bound: "elbo"; the tighter "importance"; or "filter", from a particle filter, which stays tight on
                long sequences.
            n_draws: Draws of the hidden units. The filter has four particles for each.

        Returns:
            (sequence,) nats.
        """
        bounds = {"elbo": scoring.elbo, "importance": scoring.importance_bound}
        check_choice("bound", bound, (*bounds, "filter"))
        data, corpus = self._read(sequences, labels, covariates)
        n_draws = check_count("n_draws", n_draws)
        if corpus.schema.has_seasons:
            corpus = Corpus(on_wall_clock(data.data), corpus.schema)
        if bound == "filter":
            return log_densities(self.fitted_.network, corpus, 0, 4 * n_draws)
        return np.array([bounds[bound](w) for w in scoring.log_weights(self.fitted_.network, corpus, n_draws)])

    def score(self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None) -> float:
        """Score the model on sequences; higher is better.

        Args:
            sequences, labels, covariates: As in `fit`.

        Returns:
            The ELBO in nats a frame.
        """
        check_is_fitted(self)
        data = as_read_by(self.layout_, sequences, labels, covariates)
        return float(self.score_samples(data).sum() / data.lengths.sum())

    def stream(
        self, random_state: Seed = 0, *, start: str | datetime | None = None, false_alarms: float = FALSE_ALARMS
    ) -> Stream:
        """Start taking or making frames one at a time.

        Args:
            random_state: The same seed gives the same forecasts and generated frames.
            start: The date and time of the first frame, for a model with a calendar.
            false_alarms: The share of ordinary frames that its alarms may flag.

        Returns:
            A `Stream` before its first frame.
        """
        check_is_fitted(self)
        return Stream(self.fitted_, random_state, start, false_alarms)

    def predict_proba(self, sequences: SequenceData, covariates: Covariates = None) -> np.ndarray:
        """Give the chance of each label for whole sequences.

        Args:
            sequences, covariates: As in `fit`.

        Returns:
            (sequence, class) probabilities, in the order of `classes_`.
        """
        corpus = self._unlabelled(sequences, covariates)[1]
        return votes.sequence_probabilities(self.fitted_.network, corpus)

    def predict(self, sequences: SequenceData, covariates: Covariates = None) -> np.ndarray:
        """Label whole sequences.

        Args:
            sequences, covariates: As in `fit`.

        Returns:
            (sequence,) labels.
        """
        best = self.predict_proba(sequences, covariates).argmax(1)
        return self.classes_[best]

    def segment_proba(
        self, sequences: SequenceData, covariates: Covariates = None, *, as_frame: bool = False
    ) -> list[np.ndarray] | Tables:
        """Give the chance of each label in each frame, with labels that tend to persist.

        Args:
            sequences, covariates: As in `fit`.
            as_frame: Return DataFrames on the data's index, with a column for each label.

        Returns:
            (time, class) probabilities for each sequence.
        """
        data, corpus = self._unlabelled(sequences, covariates)
        chances = votes.segmented(self.fitted_.network, corpus)
        return data.framed(chances, list(self.classes_)) if as_frame else chances

    def segment(
        self, sequences: SequenceData, covariates: Covariates = None, *, as_frame: bool = False, as_spans: bool = False
    ) -> list[np.ndarray] | Tables:
        """Label each frame. One without any data gets None, and after marked bouts one that is none of them "other".

        Args:
            sequences, covariates: As in `fit`.
            as_frame: Return DataFrames on the data's index, with the column "label".
            as_spans: Return one DataFrame with a row for each bout: its id, start, end, label and confidence.
                Start and end are on the data's time axis, or else frames from 0. The end is left out.

        Returns:
            (time,) labels for each sequence.
        """
        data, corpus = self._unlabelled(sequences, covariates)
        fitted = self.fitted_
        if fitted.labeller:
            results = segments.found_in(data.data, fitted.schema, [fitted.labeller])
        else:
            results = [
                Found([(fitted.schema.classes, chances)], segments.has_data(array))
                for chances, array in zip(votes.segmented(fitted.network, corpus), corpus.arrays)
            ]
        return segments.segment(data, results, fitted.labeller, as_frame, as_spans)

    def suggest(
        self, sequences: SequenceData, n: int = 10, labels: Labels = None, covariates: Covariates = None
    ) -> pd.DataFrame:
        """Find the unlabelled stretches that are most worth labelling next: uncertain, and unlike each other.

        Args:
            sequences, labels, covariates: As in `fit`. Frames that have a label are not suggested.
            n: How many stretches.

        Returns:
            Their id, start and end, as `segment` gives spans, and an empty label to fill in.
        """
        data, corpus = self._read(sequences, labels, covariates)
        if self.fitted_.labeller:
            return segments.suggest(data, self.fitted_.schema, [self.fitted_.labeller], n)
        if len(self.classes_) < 2:
            raise InputError("suggestions need a model that was fitted with at least two labels")
        return data.spans(votes.most_doubtful(self.fitted_.network, corpus, check_count("n", n))).assign(label="")

    def impute(
        self,
        sequences: SequenceData,
        labels: Labels = None,
        covariates: Covariates = None,
        *,
        n_draws: int | None = None,
        random_state: Seed = 0,
        as_frame: bool = False,
    ) -> list[np.ndarray] | Tables:
        """Fill the gaps from both sides and from the other channels. A long gap in motion is filled with movement.

        Args:
            sequences, labels, covariates: As in `fit`.
            n_draws: Give this many plausible versions in place of the mean.
            random_state: The same seed gives the same draws.
            as_frame: Return the mean as DataFrames with the data's index and names.

        Returns:
            (time, channel) for each sequence, or (draw, time, channel) given `n_draws`.
        """
        data = self._read(sequences, labels, covariates)[0]
        if n_draws is None:
            means = gap_filler(self.fitted_, data.data)(None)
            return data.framed(means, data.data.columns) if as_frame else means
        if as_frame:
            raise InputError("as_frame gives the mean, so it does not go with n_draws")
        rng = sampling.generators(random_state)[0]
        fill = gap_filler(self.fitted_, data.data)
        draws = [fill(rng) for _ in range(check_count("n_draws", n_draws))]
        return [np.stack(sequence_draws) for sequence_draws in zip(*draws)]

    def join(self, first: Sequences | ArrayLike, second: Sequences | ArrayLike, n_frames: int) -> np.ndarray:
        """Make frames that lead from the end of one take to the start of another.

        A figure starts where `first` does. `second` is moved and turned to go on from the made frames.

        Args:
            first, second: (time, channel) each, or one sequence as `read_sequences` gives it.
            n_frames: How many frames to make.

        Returns:
            (time, channel): `first`, the made frames, and `second`.
        """
        takes = [self._read(take if isinstance(take, Sequences) else [take], None, None)[1] for take in (first, second)]
        if any(len(take.lengths) != 1 for take in takes):
            raise InputError("join takes one sequence on each side")
        check_limit("generated values", 100 * check_count("n_frames", n_frames) * len(self.fitted_.schema.scale))
        parts = ([getattr(take, name)[0] for take in takes] for name in ("arrays", "labels", "covariates"))
        return joined(self.fitted_, takes[0].with_arrays(*parts), n_frames)

    def transform(
        self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None, *, as_frame: bool = False
    ) -> list[np.ndarray] | Tables:
        """Infer the hidden units.

        Args:
            sequences, labels, covariates: As in `fit`.
            as_frame: Return DataFrames on the data's index.

        Returns:
            (time, unit) posterior means for each sequence, lowest layer first.
        """
        data, corpus = self._read(sequences, labels, covariates)
        means = scoring.unit_means(self.fitted_.network, corpus)
        return data.framed(means, [f"unit {unit}" for unit in range(means[0].shape[1])]) if as_frame else means

    def sample(
        self,
        n_frames: int | None = None,
        style: Style = None,
        prime: Sequences | ArrayLike | pd.DataFrame | None = None,
        random_state: Seed = None,
        *,
        covariates: ArrayLike | pd.DataFrame | None = None,
        temperature: float | None = None,
        n_chains: int | None = None,
        ramp: float | None = None,
        speed: ArrayLike | None = None,
        turn: ArrayLike | None = None,
        path: ArrayLike | pd.DataFrame | None = None,
        loop: bool = False,
        in_place: bool = False,
        plant: bool = True,
        start: str | datetime | None = None,
    ) -> np.ndarray:
        """Generate a sequence. The arguments from `speed` to `plant` are for a figure.

        A request far outside the training clips gets a warning.

        Args:
            n_frames: The length. With a path it may be left out.
            style: A label, a blend {"cat": 0.7, "drunk": 0.3} or a schedule [(0, "cat"), (300, "drunk")].
                Labels from several columns are joined by a plus, as in "run+elderly". Without a style, each
                chain draws a label.
            prime: A (time, channel) clip to continue.
            random_state: The same seed gives the same frames.
            covariates: (n,) or (time, n) controls. Without them, the training mean. Where a path sets the
                length, the last row holds to its end.
            temperature: Scales the emission's noise. The default is 1. For motion that noise is the detail of
                real frames, and 0 gives the network's poses alone.
            n_chains: Make this many at once.
            ramp: Frames that a change of style takes. The default is one second, or 30 frames.
            speed: In the file's units a second; one value, or (time,). The default is the style's own.
            turn: Degrees a second to the left; one value, (time,), or "roam" to wander as the clips did.
                The default is straight on.
            path: (point, 2) places on the ground: x and z when Y is up. The figure starts on the first.
            loop: Make a cycle whose first frame follows its last. Its length is within a second of `n_frames`.
            in_place: Take the travel out, as on a treadmill.
            plant: Whether to hold standing feet still and above the ground.
            start: The date and time of the first frame, for a model that was fitted with dates.

        Returns:
            (time, channel) values, or (chain, time, channel) given `n_chains`.
        """
        check_is_fitted(self)
        count = check_count("n_chains", 1 if n_chains is None else n_chains)
        steering = steering_of(self.layout_, self.fitted_.gait, speed, turn, path, loop, in_place, plant)
        if loop and (count > 1 or prime is not None):
            raise InputError("a loop finds its own length and start, so it goes with neither n_chains nor prime")
        occasion = sampling.occasion_of(self.fitted_, prime, covariates, n_frames, temperature, random_state, start)
        made = sampling.chains(self.fitted_, occasion, count, n_frames, style, ramp, steering)
        return made[0] if n_chains is None else np.asarray(made)

    def restyle(
        self,
        sequences: SequenceData,
        style: Style,
        labels: Labels = None,
        covariates: Covariates = None,
        *,
        ramp: float | None = None,
        plant: bool = True,
    ) -> list[np.ndarray]:
        """Give the same performance in another style. Timing, length and starting place are kept.

        Args:
            sequences, labels, covariates: As in `fit`. Without a label, the classifier finds the clip's own style.
            style: A label, a blend or a schedule, as in `sample`.
            ramp: Frames that a change of style takes.
            plant: Whether to hold standing feet still and above the ground.

        Returns:
            (time, channel) values for each sequence.
        """
        data, corpus = self._read(sequences, labels, covariates)
        fitted = self.fitted_
        if not len(self.classes_) or fitted.schema.support != "real":
            raise InputError("restyling needs a model of real values that was fitted with labels")
        if any(np.isnan(array).any() for array in corpus.arrays):
            corpus = Corpus(replace(data.data, arrays=filled(fitted, corpus)), fitted.schema)
        ramp = (self.layout_.frame_rate or 30) if ramp is None else ramp
        weights = [style_weights(fitted.schema, style, length, ramp) for length in corpus.lengths]
        return fitted.generator.restyle(scoring.with_likely_labels(fitted.network, corpus), weights, plant)

    def batch(self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None) -> Batch:
        """Prepare data for your own Pyro code.

        Args:
            sequences, labels, covariates: As in `fit`.

        Returns:
            The sequences, scaled and padded as `pair_.model` and `pair_.guide` expect them. Around a local level,
            the frames are errors in units of the local spread.
        """
        corpus = self._read(sequences, labels, covariates)[1]
        return corpus.batch(self.pair_.model, corpus.whole())

    def to_arviz(
        self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None, *, n_draws: int = 50
    ) -> Any:
        """Export the posterior.

        Args:
            sequences, labels, covariates: As in `fit`.
            n_draws: Draws for each sequence.

        Returns:
            Hidden states, labels, predictive draws and importance weights, as the installed ArviZ holds them.
        """
        data, corpus = self._read(sequences, labels, covariates)
        n_draws = check_count("n_draws", n_draws)
        return inference_data(*posterior.export(self.fitted_.generator, corpus, data.data.ids, n_draws))

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        document, arrays = storage.pack(self.fitted_)
        return document | {"parameters": self.get_params()}, arrays

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if can_stratify():
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        return tags

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        model = cls(**stored_parameters(document)).set_params(device=device)
        model._adopt(storage.unpack(document, arrays, device))
        return model

    def _adopt(self, fitted: Fitted) -> None:
        self.fitted_ = fitted
        self.classes_ = label_array(fitted.schema.classes)
        self.pair_, self.history_, self.plan_ = fitted.network.pair, fitted.network.history, fitted.plan
        self.sampler_ = fitted.generator.sampler.pair
        self.layout_: Layout = fitted.schema.layout

    def _choices(self) -> Choices:
        check_choice("emission", self.emission, ("auto", *BY_NAME))
        check_choice("autoregressive", self.autoregressive, ("auto", True, False, "none", "shared", "styled"))
        check_choice("coupled", self.coupled, ("auto", True, False))
        check_choice("gradient", self.gradient, ("auto", "nvil", "pathwise"))
        check_choice("nonnegative", self.nonnegative, (True, False))
        check_choice("label_features", self.label_features, ("auto", "levels", "codes"))
        for size in self.n_hidden if isinstance(self.n_hidden, tuple | list) else [self.n_hidden]:
            check_count("n_hidden", 1 if size == "auto" else size)
        for name, automatic, least in (("order", "auto", 1), ("n_factors", None, 1), ("max_steps", None, 0)):
            if getattr(self, name) != automatic:
                check_count(name, getattr(self, name), least)
        check_choice("long_memory", self.long_memory, (True, False, "always"))
        for name, share in (("discount", self.discount), ("power", self.power or 0)):
            if not isinstance(share, Real) or not 0 <= float(share) <= 1:
                raise InputError(f"{name} must be between 0 and 1, not {share!r}")
        check_device(self.device)
        chosen = {field.name: getattr(self, field.name) for field in fields(Choices)}
        chosen["seasons"] = None if self.seasons is None else check_seasons(self.seasons)
        if self.calendar is not None:
            parts = [self.calendar] if isinstance(self.calendar, str) else self.calendar
            for part in parts:
                check_choice("a part of the calendar", part, WIDTHS)
            chosen["calendar"] = tuple(part for part in WIDTHS if part in parts)
        chosen["n_regimes"] = 0 if self.n_regimes == "auto" else check_count("n_regimes", self.n_regimes or 0, 0)
        check_choice("paper", self.paper, (None, *PAPERS))
        return as_published(Choices(**chosen), bool(self.n_regimes)) if self.paper else Choices(**chosen)

    def _read(self, sequences: SequenceData, labels: Labels, covariates: Covariates) -> tuple[Given, Corpus]:
        check_is_fitted(self)
        data = given(sequences, labels, covariates, self.layout_)
        corpus = Corpus(data.data, self.fitted_.schema)
        warn_of_novelty(data.data, corpus)
        return data, corpus

    def _surprises(
        self, sequences: SequenceData, labels: Labels, covariates: Covariates
    ) -> tuple[Given, list[np.ndarray]]:
        data = self._read(sequences, labels, covariates)[0]
        return data, self._by_frame(
            lambda corpus: [np.stack(surprise(self.fitted_.network, corpus, span), 1) for span in corpus.whole()],
            data.data,
        )

    def _by_frame(self, answer: Callable[[Corpus], list[np.ndarray]], data: Sequences) -> list[np.ndarray]:
        return by_frame(self.fitted_.schema, answer, data)

    def _unlabelled(self, sequences: SequenceData, covariates: Covariates) -> tuple[Given, Corpus]:
        check_is_fitted(self)
        if not len(self.classes_):
            raise InputError("this model was fitted without labels, so it has none to give")
        data = given(sequences, None, covariates, self.layout_)
        data = replace(data, data=replace(data.data, labels=[None] * len(data.data)))
        return data, Corpus(data.data, self.fitted_.schema)
