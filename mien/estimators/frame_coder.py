"""Threshold codes of plain vectors."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from coding.dictionary import learn_atoms
from coding.encoder import Codebook, code_rows
from coding.team import Team
from coding.whitening import Whitening
from mien.errors import check_memory
from mien.estimators.checks import check_dictionary
from mien.estimators.stored import Stored

N_ROWS = 100_000
WHITENING_FLOOR = 0.5


class FrameCoder(TransformerMixin, Stored):
    """Standardises and partly whitens vectors, learns atoms, and gives each atom's response above a threshold.

    Args:
        two_sided: Also code each atom's negative, which doubles the outputs.
        dictionary: "omp", "kmeans" or "random".
        n_nonzero: Atoms per vector while OMP learns.
    """

    _kind, _values = "frame_coder", ("n_features_in",)
    _arrays = ("atoms", "filters", "offsets", "scale")

    def __init__(
        self,
        n_atoms: int = 1600,
        two_sided: bool = True,
        random_state: Any = None,
        *,
        threshold: float = 0.25,
        dictionary: str = "omp",
        n_nonzero: int = 1,
        device: str = "cpu",
    ) -> None:
        self.n_atoms, self.two_sided, self.random_state, self.threshold = n_atoms, two_sided, random_state, threshold
        self.dictionary, self.n_nonzero, self.device = dictionary, n_nonzero, device

    def fit(self, X: Any, y: Any = None) -> Self:
        X, team = validate_data(self, X, dtype=[np.float32, np.float64]), Team.current()
        check_dictionary(self, self.n_atoms, len(X), "sample(s)", X.shape[1])
        rng = np.random.default_rng(team.seed(self.random_state))
        rows = X[np.sort(rng.choice(len(X), min(len(X), max(N_ROWS, 2 * self.n_atoms)), replace=False))]
        whitening = Whitening.of(rows, WHITENING_FLOOR, standardise=True)
        self.atoms_ = learn_atoms(
            whitening(rows), self.n_atoms, self.dictionary, self.n_nonzero, 10, rng=rng, team=team
        )
        self.filters_, self.offsets_ = whitening.fold(self.atoms_)
        sample = code_rows(
            rows[:: 1 + len(rows) // 2000], Codebook(self.filters_, self.offsets_, self.threshold, self.two_sided)
        )
        self.scale_ = np.array(np.sqrt(sample.var(0).mean()) or 1.0, np.float32)
        return self

    @property
    def codebook_(self) -> Codebook:
        """Its codes have a mean variance of 1."""
        return Codebook(
            self.filters_ / self.scale_,
            self.offsets_ / self.scale_,
            float(self.threshold / self.scale_),
            self.two_sided,
        )

    def transform(self, X: Any) -> np.ndarray:
        """(row, code) float32."""
        check_is_fitted(self)
        X, book = validate_data(self, X, dtype=[np.float32, np.float64], reset=False), self.codebook_
        check_memory(4 * len(X) * book.n_codes, f"the codes of {len(X):,} rows", "transform them in batches")
        return code_rows(X, book, self.device)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A name for each code, such as atom7+. `input_features` is not used."""
        check_is_fitted(self)
        return np.array([f"atom{a}{side}" for side in "+-"[: 1 + self.two_sided] for a in range(self.n_atoms)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_restored(self) -> None:
        if self.filters_.shape != (self.n_features_in_, *self.offsets_.shape):
            raise ValueError("its atoms do not match its inputs")
