"""The estimator for sequences."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from coding.team import Team
from mien.data.sequences import Layout, Sequences, as_covariates, as_sequences
from mien.data.windows import Corpus
from mien.errors import InputError, check_limit
from mien.estimators import sequence_storage as storage
from mien.estimators.checks import check_choice, check_count, check_device
from mien.estimators.splitting import can_stratify
from mien.estimators.stored import label_array, stored_parameters
from mien.estimators.styles import style_weights
from mien.families import measure
from mien.fitted import Fitted
from mien.inference import generation, imputation, labelling, posterior, scoring
from mien.io.files import PathLike, check_writable
from mien.io.inference_data import inference_data
from mien.io.model_file import Arrays, write_model
from mien.motion.cleaning import without_still_ends
from mien.training.defaults import Choices
from mien.training.fit import Run, fit
from mien.training.regimes import with_regimes
from ppl_models import Batch
from ppl_models.autoregression import AUTOREGRESSIONS
from ppl_models.emissions import BY_NAME


class SequenceModel(BaseEstimator):
    """A temporal sigmoid belief network whose weights depend on a style or on covariates.

    `sequences` is a list of (time, channel) arrays, one 3-D array, or what `mien.read_sequences`
    returns; NaN is a gap. `labels` and `covariates` have one entry per sequence, which is one value
    or one per frame; a label of None is unknown. Results are in the data's own units and labels.

    Args:
        n_hidden: Binary units, or one number per layer.
        n_factors: Factors of each styled weight matrix. None gives one dense matrix per label.
        order: Frames of history.
        emission: "gaussian", "bernoulli" or "count".
        autoregressive: How past frames reach the present. True: by style, as in the papers. False:
            not at all. "shared": by one map for all styles. "damped": by a fixed filter.
        coupled: Whether the channels of a frame depend on each other, given the hidden units.
        max_steps: The most training steps. Training stops sooner when held-out data stops improving.
        discount: NVIL's credit for later frames, from 0 (local, as in the papers) to 1 (unbiased).
        label_features: What the classifier reads: "levels" of the channels, or also "codes" of windows.
    """

    def __init__(
        self,
        n_hidden: int | tuple[int, ...] = 100,
        n_factors: int | None = 50,
        order: int | str = "auto",
        emission: str = "auto",
        autoregressive: bool | str = "auto",
        coupled: bool | str = "auto",
        max_steps: int | None = None,
        random_state: Any = None,
        device: str = "cpu",
        progress: bool = True,
        *,
        discount: float = 0.0,
        label_features: str = "auto",
        n_regimes: int = 0,
    ) -> None:
        self.n_hidden, self.n_factors, self.order, self.emission = n_hidden, n_factors, order, emission
        self.autoregressive, self.coupled, self.max_steps = autoregressive, coupled, max_steps
        self.random_state, self.device, self.progress = random_state, device, progress
        self.discount, self.label_features, self.n_regimes = discount, label_features, n_regimes

    def fit(
        self,
        sequences: Any,
        labels: Any = None,
        covariates: Any = None,
        validation: Any = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from any mix of labelled, partly labelled and unlabelled sequences.

        `validation` is sequences, or a tuple (sequences, labels[, covariates]); without it a tenth of
        the data is held out. Training keeps its state in the file `checkpoint`, and `resume` goes on from it.
        """
        choices, path = self._choices(), None if checkpoint is None else check_writable(checkpoint)
        data = without_still_ends(as_sequences(sequences, labels, covariates))
        schema = measure(data, None if self.emission == "auto" else self.emission, self.coupled is True)
        schema = with_regimes(schema, choices.n_regimes)
        corpus, held_out = Corpus(data, schema), None
        if validation is not None:
            held_out = Corpus(as_sequences(*(validation if isinstance(validation, tuple) else (validation,))), schema)
        self._adopt(fit(corpus, held_out, choices, Run(self.emission, self.random_state, self.progress, path, resume)))
        return self

    def predict_next(self, sequences: Any, labels: Any = None, covariates: Any = None) -> list[np.ndarray]:
        """A (time, channel) array per sequence. Row t is the mean of frame t given the frames before it."""
        corpus = self._corpus(sequences, labels, covariates)
        return [corpus.schema.decode(frames) for frames in scoring.next_frames(self.fitted_, corpus)]

    def forecast(
        self,
        sequences: Any,
        n_steps: int,
        labels: Any = None,
        n_draws: int = 100,
        *,
        covariates: Any = None,
        future_covariates: Any = None,
        random_state: Any = 0,
    ) -> np.ndarray:
        """(sequence, draw, step, channel) continuations.

        Labels and covariates keep their last values, unless `future_covariates` has an entry per sequence.
        """
        corpus, fitted = self._corpus(sequences, labels, covariates), self.fitted_
        n_rows, width = len(corpus.lengths), len(corpus.schema.scale)
        check_limit(
            "generated values", n_rows * check_count("n_draws", n_draws) * check_count("n_steps", n_steps) * width
        )
        if future_covariates is not None and len(future_covariates) != n_rows:
            raise InputError(f"there are {len(future_covariates)} future_covariates for {n_rows} sequences")
        rng, generator = _generators(random_state)
        draws = np.empty((n_rows, n_draws, n_steps, width))
        for row, chances in enumerate(generation.last_labels(fitted, corpus)):
            controls = (
                corpus.covariates[row][-1:]
                if future_covariates is None
                else self._controls(future_covariates[row], n_steps)
            )
            side = generation.side_of(fitted.pair.model, generation.draw_labels(chances, n_draws, rng), controls)
            draws[row] = corpus.schema.decode(
                generation.onward(fitted, corpus, row, side.expand(-1, n_steps, -1), 1.0, generator)
            )
        return draws

    def score_samples(
        self, sequences: Any, labels: Any = None, covariates: Any = None, *, bound: str = "elbo", n_draws: int = 8
    ) -> np.ndarray:
        """A lower bound on each sequence's log-likelihood in nats: the "elbo", or the tighter "importance"."""
        bounds = {"elbo": scoring.elbo, "importance": scoring.importance_bound}
        check_choice("bound", bound, bounds)
        corpus = self._corpus(sequences, labels, covariates)
        return np.array(
            [bounds[bound](w) for w in scoring.log_weights(self.fitted_, corpus, check_count("n_draws", n_draws))]
        )

    def score(self, sequences: Any, labels: Any = None, covariates: Any = None) -> float:
        """The ELBO in nats per frame."""
        data = as_sequences(sequences, labels, covariates)
        return float(self.score_samples(data).sum() / data.lengths.sum())

    def predict_proba(self, sequences: Any, covariates: Any = None) -> np.ndarray:
        """(sequence, class) probabilities, in the order of `classes_`."""
        corpus = self._unlabelled(sequences, covariates)
        return labelling.sequence_probabilities(self.fitted_, corpus)

    def predict(self, sequences: Any, covariates: Any = None) -> np.ndarray:
        """A label per sequence."""
        best = self.predict_proba(sequences, covariates).argmax(1)
        return self.classes_[best]

    def segment_proba(self, sequences: Any, covariates: Any = None) -> list[np.ndarray]:
        """(time, class) probabilities per sequence, with labels that tend to persist."""
        corpus = self._unlabelled(sequences, covariates)
        return labelling.frame_probabilities(
            self.fitted_, corpus, self.fitted_.tuning.switch_rate or labelling.RARE_SWITCH
        )

    def segment(self, sequences: Any, covariates: Any = None) -> list[np.ndarray]:
        """A label per frame, per sequence."""
        return [self.classes_[chances.argmax(1)] for chances in self.segment_proba(sequences, covariates)]

    def impute(
        self,
        sequences: Any,
        labels: Any = None,
        covariates: Any = None,
        *,
        n_draws: int | None = None,
        random_state: Any = 0,
    ) -> list[np.ndarray]:
        """The sequences with gaps filled by their posterior mean, or `n_draws` versions of each, stacked."""
        corpus = self._corpus(sequences, labels, covariates)

        def filled(rng: np.random.Generator | None) -> list[np.ndarray]:
            guesses = map(corpus.schema.decode, imputation.fill_gaps(self.fitted_, corpus, rng))
            return [np.where(np.isnan(array), guess, array) for array, guess in zip(corpus.arrays, guesses)]

        if n_draws is None:
            return filled(None)
        rng = _generators(random_state)[0]
        return [np.stack(draws) for draws in zip(*(filled(rng) for _ in range(check_count("n_draws", n_draws))))]

    def transform(self, sequences: Any, labels: Any = None, covariates: Any = None) -> list[np.ndarray]:
        """(time, unit) posterior means of the hidden units per sequence, lowest layer first."""
        corpus = self._corpus(sequences, labels, covariates)
        return scoring.unit_means(self.fitted_, corpus)

    def sample(
        self,
        n_frames: int,
        style: Any = None,
        prime: Any = None,
        random_state: Any = None,
        *,
        covariates: Any = None,
        temperature: float | None = None,
        n_chains: int | None = None,
        ramp: float | None = None,
    ) -> np.ndarray:
        """Generate (time, channel), or (chain, time, channel) given `n_chains`.

        Args:
            style: A label, a blend {"cat": 0.7, "drunk": 0.3} or a schedule [(0, "cat"), (300, "drunk")].
                Without it, each chain draws a label.
            prime: A (time, channel) clip to continue.
            covariates: (n,) or (time, n) controls. Without them, the training mean.
            temperature: Scales the emission's noise. The default is 1, and 0.7 for motion.
            ramp: Frames that a change of style takes. The default is one second, or 30 frames.
        """
        check_is_fitted(self)
        fitted = self.fitted_.sampler or self.fitted_
        schema = self.fitted_.schema
        count = 1 if n_chains is None else n_chains
        check_limit(
            "generated values", check_count("n_frames", n_frames) * check_count("n_chains", count) * len(schema.scale)
        )
        temperature = generation.usual_temperature(fitted) if temperature is None else temperature
        if not 0 <= temperature < np.inf:
            raise InputError(f"temperature must be zero or more, not {temperature}")
        rng, generator = _generators(random_state)
        controls, past = self._controls(covariates, n_frames), None
        if prime is not None:
            clip = prime[-1:] if isinstance(prime, Sequences) else as_sequences([prime])
            held = (
                None
                if clip.covariates or not controls.size
                else [controls[0] * schema.covariate_scale + schema.covariate_centre]
            )
            past = self._corpus(without_still_ends(clip), [None], held)
        if style is None:
            chances = generation.last_labels(self.fitted_, past)[0] if past else np.exp(fitted.log_prior)
            weights = generation.draw_labels(chances, count, rng)
        else:
            weights = style_weights(schema, style, n_frames, (schema.layout.frame_rate or 30) if ramp is None else ramp)
        side = generation.side_of(fitted.pair.model, weights, controls).expand(count, n_frames, -1)
        if past is None:
            frames = schema.decode(generation.from_scratch(fitted, side, temperature, generator))
        else:
            frames = schema.decode(generation.onward(fitted, past, 0, side, temperature, generator))
        return frames[0] if n_chains is None else frames

    def batch(self, sequences: Any, labels: Any = None, covariates: Any = None) -> Batch:
        """The sequences, scaled and padded as `pair_.model` and `pair_.guide` expect them.

        `fitted_.schema.decode` takes frames back to the data's units.
        """
        corpus = self._corpus(sequences, labels, covariates)
        return corpus.batch(self.pair_.model, corpus.whole())

    def to_arviz(self, sequences: Any, labels: Any = None, covariates: Any = None, *, n_draws: int = 50) -> Any:
        """Hidden states, labels, predictive draws and importance weights, as the installed ArviZ holds them."""
        data = as_sequences(sequences, labels, covariates)
        corpus = self._corpus(data)
        return inference_data(*posterior.export(self.fitted_, corpus, data.ids, check_count("n_draws", n_draws)))

    def save(self, path: PathLike) -> None:
        """Write one file, which `mien.load` reads."""
        check_is_fitted(self)
        document, arrays = storage.pack(self.fitted_)
        write_model(path, "sequence", document | {"parameters": self.get_params()}, arrays)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if can_stratify():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        model = cls(**stored_parameters(document)).set_params(device=device)
        model._adopt(storage.unpack(document, arrays, device))
        return model

    def _adopt(self, fitted: Fitted) -> None:
        self.fitted_, self.classes_ = fitted, label_array(fitted.schema.classes)
        self.pair_, self.history_ = fitted.pair, fitted.history
        self.sampler_ = (fitted.sampler or fitted).pair
        self.layout_: Layout = fitted.schema.layout

    def _choices(self) -> Choices:
        check_choice("emission", self.emission, ("auto", *BY_NAME))
        check_choice("autoregressive", self.autoregressive, ("auto", True, False, *AUTOREGRESSIONS))
        check_choice("coupled", self.coupled, ("auto", True, False))
        check_choice("label_features", self.label_features, ("auto", "levels", "codes"))
        for size in self.n_hidden if isinstance(self.n_hidden, tuple | list) else [self.n_hidden]:
            check_count("n_hidden", size)
        for name, automatic, least in (("order", "auto", 1), ("n_factors", None, 1), ("max_steps", None, 0)):
            if getattr(self, name) != automatic:
                check_count(name, getattr(self, name), least)
        if not 0 <= self.discount <= 1:
            raise InputError(f"discount must be between 0 and 1, not {self.discount}")
        check_device(self.device)
        given = {field.name: getattr(self, field.name) for field in fields(Choices)}
        return Choices(**given | {"n_regimes": check_count("n_regimes", self.n_regimes or 0, 0)})

    def _corpus(self, sequences: Any, labels: Any = None, covariates: Any = None) -> Corpus:
        check_is_fitted(self)
        return Corpus(as_sequences(sequences, labels, covariates), self.fitted_.schema)

    def _unlabelled(self, sequences: Any, covariates: Any) -> Corpus:
        data = as_sequences(sequences, None, covariates)
        corpus = self._corpus(data, [None] * len(data))
        if not len(self.classes_):
            raise InputError("this model was fitted without labels, so it has none to give")
        return corpus

    def _controls(self, covariates: Any, n_frames: int) -> np.ndarray:
        """Encoded (time or 1, n) covariates for a free run."""
        schema = self.fitted_.schema
        if covariates is None:
            return np.zeros((1, len(schema.covariate_centre)))
        if len(schema.covariate_centre) == 1:
            covariates = np.reshape(covariates, (-1, 1))
        return schema.encode_covariates(as_covariates(covariates, "the controls", n_frames))


def _generators(random_state: Any) -> tuple[np.random.Generator, torch.Generator]:
    seed = Team().seed(random_state)
    return np.random.default_rng(seed), torch.Generator().manual_seed(seed)
