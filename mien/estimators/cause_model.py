"""The estimator for hidden on/off causes."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from mien.causes import pairing, posterior, reading
from mien.causes.discrete import Logistic
from mien.causes.filtering import Beam
from mien.causes.fitting import Found, fit_causes, searchable
from mien.causes.moves import MOST_CAUSES
from mien.causes.pace import stride_of
from mien.causes.real import Additive
from mien.causes.recordings import UNMARKED, Recordings
from mien.causes.sampler import Emission, Weights
from mien.core.families import measure
from mien.core.free_runs import FreeRuns
from mien.core.generation import side_of
from mien.core.network import Network, Tuning
from mien.core.plan import ASKED, WHY_EMISSION, Plan, Row
from mien.core.surprise import percentiles
from mien.data.frames import encoded_controls
from mien.data.randomness import Seed
from mien.data.schema import Schema
from mien.data.sequences import Covariates, Label, Labels, SequenceData, Sequences
from mien.data.summary import Summary
from mien.data.windows import Corpus
from mien.errors import InputError, check_choice, check_count, check_limit
from mien.estimators.sampling import generators
from mien.estimators.stored import Stored, label_array, stored_parameters
from mien.estimators.streams.causes import CauseStream
from mien.estimators.watched import Watching
from mien.fitted import Fitted
from mien.io.data_frames import Given, Tables, as_read_by, given
from mien.io.inference_data import inference_data
from mien.series.rules import are_small_counts
from mien.storage import networks as storage
from mien.storage.model_file import Arrays
from ppl_models import Batch, generate

EMISSIONS = ("auto", "student_t", "bernoulli", "negative_binomial")
FEWEST_FRAMES, MOST_CHANNELS, BURN_IN = 30, 1000, 200
# A channel is swamped if this share of its values at either end makes its spread this many times as large.
WILD_SHARE, SWAMPED, STILL = 0.02, 5, 1e-6


@dataclass(repr=False, eq=False)
class CauseModel(Watching, Stored):
    """Explains sequences by hidden causes that are on or off, such as pumps behind pressures.

    It is the papers' temporal sigmoid belief network, with a unit for each cause:

        h_t ~ Bernoulli(sigmoid(W1(y) h_{t-1} + B y))
        v_t ~ emission(W2 h_t + c)

    For real values, what the causes leave may follow an autoregression, which takes up drifts. Data is given as to
    `SequenceModel`. Labels that cover the frames, and covariates, are the side information y. Labels that leave
    frames unknown are marks: each says that the cause of that name is on there.

    Args:
        n_causes: How many, or "auto" for as many as the data shows, which may be none.
        random_state: The same seed gives the same model.
        progress: Whether to show a progress bar.
        emission: "student_t" for real values, "bernoulli" for 0/1, or "negative_binomial" for counts.
        order: For real values, 1 gives what the causes leave an autoregression, and 0 none. "auto" tries both.
        stride: The search reads one frame in so many. "auto" skips those in which sensors lag or repeat themselves.

    Attributes:
        n_causes_: How many were found.
        causes_: A row for each, by its name: its share of time on, its median frames on and off, and the share of
            the search's starts that found it. `by_guide` is how well the guide alone correlates with the sampler.
        components_: (cause, channel) what each adds to the channels' means, in the data's units.
        influence_: (cause, cause) W1: the log odds that the row is on, if the column was on rather than off.
        classes_: The labels that are side information.
        layout_: What the channels are.
        pair_: The Pyro model and guide.
        plan_: What was chosen, and why.
    """

    _kind = "causes"

    n_causes: int | str = "auto"
    random_state: Seed = None
    progress: bool = True
    _: KW_ONLY
    emission: str = "auto"
    order: int | str = "auto"
    stride: int | str = "auto"

    def fit(self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None) -> Self:
        """Search for the causes.

        Args:
            sequences: (time, channel) each, with NaN in gaps.
            labels: One for each sequence or frame, with None for unknown.
            covariates: (n,) or (time, n) for each sequence, or the names of a DataFrame's columns.

        Returns:
            The model.
        """
        data = as_read_by(None, sequences, labels, covariates)
        rng = generators(self.random_state)[0]
        names = data.classes if any(isinstance(entry, np.ndarray) and None in entry for entry in data.labels) else []
        n_causes = self._checked_count(data, len(names))
        marks = [_marks(entry, names, length) for entry, length in zip(data.labels, data.lengths)]
        data = replace(data, labels=[None] * len(data)) if names else data
        schema, summary = self._schema(data)
        recordings = _recordings(schema, data, marks)
        if self.order == 1 and schema.support != "real":
            raise InputError('an order of 1 is for real values; give emission="student_t", or leave the order out')
        blank = _blank(schema, recordings, order=int(self.order == 1))
        adds_up = bool(summary.low.min() >= 0)
        stride = self._stride(recordings, blank)
        with tqdm(desc="searching for causes", unit=" draws", disable=not self.progress) as bar:
            result = fit_causes(recordings, blank, n_causes, adds_up, rng, bar.update, self.order != "auto", stride)
        pair = pairing.as_pair(result.weights, len(schema.classes))
        pairing.teach_guide(pair, result.data, result.states)
        held_out = result.data.part(np.flatnonzero(result.data.is_held)[:1000])
        usual = _surprises(schema, result.weights, held_out)[held_out.age > 1, 0]
        network = Network(pair, schema, Tuning(usual_surprise=percentiles(usual)))
        fitted = Fitted(network, FreeRuns(network), plan=self._plan(schema, result, stride))
        self._adopt(fitted, reading.described(result, pair, names))
        return self

    def transform(
        self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None, *, as_frame: bool = False
    ) -> list[np.ndarray] | Tables:
        """Give the chance that each cause is on in each frame, given the frames before and after it.

        Args:
            sequences, labels, covariates: As in `fit`.
            as_frame: Return DataFrames on the data's index, with a column for each cause.

        Returns:
            (time, cause) chances for each sequence.
        """
        data, recordings = self._read(sequences, labels, covariates)
        chances = recordings.split(self._chances(recordings))
        return data.framed(chances, list(self.causes_.index)) if as_frame else chances

    def spans(self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None) -> pd.DataFrame:
        """List the stretches in which each cause is on.

        Args:
            sequences, labels, covariates: As in `fit`.

        Returns:
            A row for each, with its id, start, end, cause and confidence. The end is left out.
        """
        data, recordings = self._read(sequences, labels, covariates)
        spans, causes, confidences = reading.spells(recordings.split(self._chances(recordings)))
        return data.spans(spans).assign(cause=self.causes_.index[causes], confidence=confidences)

    def decompose(
        self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None
    ) -> list[np.ndarray]:
        """Give each cause's own part of the signal: how much lower the mean would be without it.

        Args:
            sequences, labels, covariates: As in `fit`.

        Returns:
            (time, cause, channel) for each sequence, in the data's units.
        """
        recordings = self._read(sequences, labels, covariates)[1]
        check_limit("generated values", len(recordings) * self.components_.size)
        parts = reading.parts(self._weights.emission, self._chances(recordings))
        return recordings.split(self._in_units(parts))

    def impute(
        self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None, *, as_frame: bool = False
    ) -> list[np.ndarray] | Tables:
        """Fill the gaps with their means under the causes.

        Args:
            sequences, labels, covariates: As in `fit`.
            as_frame: Return DataFrames with the data's index and names.

        Returns:
            (time, channel) for each sequence.
        """
        data, recordings = self._read(sequences, labels, covariates)
        means = reading.expected(self._weights.emission, recordings, self._chances(recordings))
        guesses = recordings.split(self.fitted_.schema.decode(means))
        filled = [np.where(np.isnan(array), guess, array) for array, guess in zip(data.data, guesses)]
        return data.framed(filled, data.data.columns) if as_frame else filled

    def score(self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None) -> float:
        """Score the model on sequences; higher is better.

        Args:
            sequences, labels, covariates: As in `fit`.

        Returns:
            The log-likelihood in nats a frame, by the filter.
        """
        return -float(np.concatenate(self.surprise(sequences, labels, covariates)).mean())

    def stream(self) -> CauseStream:
        """Start taking frames one at a time.

        Returns:
            A stream, whose `chances` follow each frame that it observes.
        """
        check_is_fitted(self)
        return CauseStream(self.fitted_.schema, Beam.start(self._weights), self.causes_.index)

    def sample(
        self,
        n_frames: int,
        style: Label | None = None,
        random_state: Seed = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> np.ndarray:
        """Generate a sequence from the pair.

        Args:
            n_frames: The length.
            style: One of `classes_`. Without it, all count alike.
            random_state: The same seed gives the same frames.
            covariates: (n,) or (time, n) values. Without them, the training mean.

        Returns:
            (time, channel) values.
        """
        check_is_fitted(self)
        schema = self.fitted_.schema
        check_limit("generated values", check_count("n_frames", n_frames) * len(schema.scale))
        weights = reading.label_weights(schema.encode_labels(style), len(schema.classes))
        side = side_of(self.pair_.model, weights, encoded_controls(schema, covariates, n_frames))
        side = torch.cat([side[:1].expand(BURN_IN, -1), side.expand(n_frames, -1)])
        frames = generate(self.pair_.model, side[None], generator=generators(random_state)[1])
        return schema.decode(frames[0, BURN_IN:].numpy(force=True))

    def batch(self, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None) -> Batch:
        """Prepare data for your own Pyro code.

        Args:
            sequences, labels, covariates: As in `fit`.

        Returns:
            The sequences, scaled and padded as `pair_.model` and `pair_.guide` expect them.
        """
        corpus = Corpus(self._read(sequences, labels, covariates)[0].data, self.fitted_.schema)
        return corpus.batch(self.pair_.model, corpus.whole())

    def to_arviz(
        self,
        sequences: SequenceData,
        labels: Labels = None,
        covariates: Covariates = None,
        *,
        n_chains: int = 4,
        n_draws: int = 50,
    ) -> Any:
        """Export chains whose R-hat and ESS say whether a cause can be trusted.

        The first starts from this model. Each other one searches for causes of its own, which takes a while.

        Args:
            sequences, labels, covariates: As in `fit`.
            n_chains: How many chains.
            n_draws: Draws in each.

        Returns:
            "hidden", "share_on", "switches" and "signature" by cause, as the installed ArviZ holds them.
        """
        data, recordings = self._read(sequences, labels, covariates)
        schema = self.fitted_.schema
        size = check_count("n_chains", n_chains) * check_count("n_draws", n_draws) * self.n_causes_
        check_limit("generated values", size * len(data.data) * data.data.lengths.max())
        rng = np.random.default_rng(0)
        blank = _blank(schema, recordings, self._weights.emission.order)
        starts = [None] + [blank] * (n_chains - 1)
        stride = self._stride(recordings, blank)
        chains = [list(posterior.chain(self._weights, recordings, start, stride, n_draws, rng)) for start in starts]
        draws = reading.as_draws(chains, recordings)
        draws["signature"] = self._in_units(draws["signature"])
        coords = {"sequence": data.data.ids, "cause": list(map(str, self.causes_.index)), "channel": schema.columns}
        return inference_data({"posterior": draws}, coords, reading.DIMENSIONS)

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        document, arrays = storage.pack(self.fitted_)
        causes = self.causes_.reset_index().to_dict("list")
        return document | {"parameters": self.get_params(), "causes": causes}, arrays

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        model = cls(**stored_parameters(document))
        model._adopt(storage.unpack(document, arrays, "cpu"), pd.DataFrame(document["causes"]).set_index("cause"))
        return model

    def _adopt(self, fitted: Fitted, causes: pd.DataFrame) -> None:
        self.fitted_, self.pair_, self.layout_ = fitted, fitted.network.pair, fitted.schema.layout
        self.causes_ = causes
        self.n_causes_ = len(causes)
        self.classes_ = label_array(fitted.schema.classes)
        self.plan_ = fitted.plan
        emission, switching = self._weights
        self.components_ = self._in_units(reading.signatures(emission))
        usual = np.r_[1, reading.label_weights(np.array([-1]), len(self.classes_))[0]]
        self.influence_ = switching.driving + np.diag(usual @ switching.staying[: len(usual)])

    @property
    def _weights(self) -> Weights:
        return pairing.weights_of(self.pair_, self.n_causes_)

    def _plan(self, schema: Schema, result: Found, stride: int) -> Plan:
        order = result.weights.emission.order
        rows: list[Row] = [
            ("emission", schema.emission, WHY_EMISSION[schema.emission]),
            ("n_causes", result.weights.n_causes, "more would not pay for their weights"),
        ]
        if schema.support == "real":
            rows.append(("order", order, "what the causes leave drifts" if order else "a memory explains no more"))
        if stride > 1 or self.stride != "auto":
            rows.append(("stride", stride, "a switch takes that many frames to show in full"))
        rows = [(name, value, why if getattr(self, name) == "auto" else ASKED) for name, value, why in rows]
        rows.insert(0, ("job", "find causes", f"{len(result.data):,} frames from all over the data were searched"))
        return Plan.of(rows)

    def _stride(self, recordings: Recordings, blank: Emission) -> int:
        if self.stride == "auto":
            return stride_of(searchable(recordings, blank)) if isinstance(blank, Additive) else 1
        stride = check_count("stride", self.stride)
        if len(recordings) < stride * FEWEST_FRAMES:
            raise InputError(f"a stride of {stride:,} leaves under {FEWEST_FRAMES} of the {len(recordings):,} frames")
        return stride

    def _checked_count(self, data: Sequences, n_marked: int) -> int | None:
        check_choice("emission", self.emission, EMISSIONS)
        check_choice("order", self.order, ("auto", 0, 1))
        if data.lengths.sum() < FEWEST_FRAMES or data.n_channels > MOST_CHANNELS:
            raise InputError(
                f"causes need at least {FEWEST_FRAMES} frames and at most {MOST_CHANNELS:,} channels; "
                f"there are {data.lengths.sum():,} and {data.n_channels:,}"
            )
        n_causes = None if self.n_causes == "auto" else check_count("n_causes", self.n_causes, n_marked)
        if max(n_causes or 0, n_marked) > MOST_CAUSES:
            raise InputError(f"{max(n_causes or 0, n_marked):,} causes is past the limit of {MOST_CAUSES}")
        return n_causes

    def _schema(self, data: Sequences) -> tuple[Schema, Summary]:
        summary = Summary(data)
        emission = self.emission
        if emission == "auto":
            emission = "student_t"
            if summary.is_whole.all() and summary.low.min() >= 0:
                are_counts = are_small_counts(summary, Corpus(data, measure(data, summary, emission)))
                emission = "bernoulli" if summary.high.max() <= 1 else "negative_binomial" if are_counts else emission
        schema = measure(data, summary, emission)
        return _in_usual_units(schema, data) if schema.support == "real" else schema, summary

    def _read(self, sequences: SequenceData, labels: Labels, covariates: Covariates) -> tuple[Given, Recordings]:
        check_is_fitted(self)
        data = given(sequences, labels, covariates, self.layout_)
        return data, _recordings(self.fitted_.schema, data.data)

    def _surprises(
        self, sequences: SequenceData, labels: Labels, covariates: Covariates
    ) -> tuple[Given, list[np.ndarray]]:
        data, recordings = self._read(sequences, labels, covariates)
        return data, recordings.split(_surprises(self.fitted_.schema, self._weights, recordings))

    def _chances(self, recordings: Recordings) -> np.ndarray:
        return posterior.chances(self._weights, recordings, np.random.default_rng(0))

    def _in_units(self, effects: np.ndarray) -> np.ndarray:
        schema = self.fitted_.schema
        return schema.decode(effects) - schema.centre


def _in_usual_units(schema: Schema, data: Sequences) -> Schema:
    """A few wild values, such as a logger's -999, would set a channel's scale and leave its causes too small."""
    values = np.concatenate(data.arrays, dtype=float)
    values = values.clip(*np.nanquantile(values, [WILD_SHARE, 1 - WILD_SHARE], axis=0))
    spread = np.nanstd(values, 0)
    # A channel that is all but still between its wild values has nothing else to show.
    is_swamped = (SWAMPED * spread < schema.scale) & (spread > STILL * schema.scale)
    centre = np.where(is_swamped, np.nanmean(values, 0), schema.centre)
    return replace(schema, centre=centre, scale=np.where(is_swamped, spread, schema.scale))


def _marks(labels: Any, names: list[Label], length: int) -> np.ndarray:
    frames = np.broadcast_to(np.array(labels, object), length)
    return np.where(frames[:, None] == np.array(names, object), 1, UNMARKED).reshape(length, len(names))


def _recordings(schema: Schema, data: Sequences, marks: list[np.ndarray] | None = None) -> Recordings:
    corpus = Corpus(data, schema)
    sides = []
    for span in corpus.whole():
        weights = reading.label_weights(corpus.frame_labels(*span), len(schema.classes))
        sides.append(np.c_[np.ones(len(weights)), weights, corpus.frame_covariates(*span)])
    return Recordings.of([corpus.scaled(*span) for span in corpus.whole()], sides, marks)


def _blank(schema: Schema, recordings: Recordings, order: int) -> Emission:
    if schema.support == "real":
        return Additive.blank(recordings.values.shape[1], order)
    return Logistic.blank(recordings, schema.support == "tally")


def _surprises(schema: Schema, weights: Weights, recordings: Recordings) -> np.ndarray:
    """(time, 2): each frame's surprise in the data's units, and the place of the channel most to blame."""
    columns = reading.surprises(weights, recordings)
    columns[:, 0] += reading.log_units(weights.emission, recordings, schema.scale[schema.active])
    columns[:, 1] = np.flatnonzero(schema.active)[columns[:, 1].astype(int)]
    return columns
