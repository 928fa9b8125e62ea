"""Threshold codes of plain vectors."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from coding.dictionary import learn_atoms
from coding.encoder import Codebook, code_rows
from coding.team import Team
from coding.whitening import Whitening
from mien.data.randomness import Seed
from mien.errors import check_choice, check_memory
from mien.estimators.checks import PRECISIONS, check_dictionary
from mien.estimators.stored import Stored

N_ROWS = 100_000
WHITENING_FLOOR = 0.5


@dataclass(repr=False, eq=False)
class FrameCoder(TransformerMixin, Stored):
    """Standardises and partly whitens vectors, learns atoms, and gives each atom's response above a threshold.

    Args:
        n_atoms: The dictionary's size.
        two_sided: Also code each atom's negative, which doubles the outputs.
        random_state: The same seed gives the same atoms.
        threshold: What a response must exceed.
        dictionary: "omp", "kmeans" or "random".
        n_nonzero: Atoms per vector while OMP learns.
        device: "cpu" or "cuda".
        precision: "auto" rounds vectors and atoms to eight bits. That is quicker for long vectors on x86, but
            moves a single code by a few percent.

    Attributes:
        atoms_: (atom, value) at unit length, for whitened vectors.
    """

    _kind = "frame_coder"
    _values = ("n_features_in",)
    _arrays = ("atoms", "filters", "offsets", "scale", "levels")

    n_atoms: int = 1600
    two_sided: bool = True
    random_state: Seed = None
    _: KW_ONLY
    threshold: float = 0.25
    dictionary: str = "omp"
    n_nonzero: int = 1
    device: str = "cpu"
    precision: str = "float32"

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the atoms.

        Args:
            X: (row, value) vectors.
            y: Not used.

        Returns:
            The coder.
        """
        data = validate_data(self, X, dtype=[np.float32, np.float64])
        team = Team.current()
        check_dictionary(self, self.n_atoms, len(data), "sample(s)", data.shape[1])
        check_choice("precision", self.precision, PRECISIONS)
        rng = np.random.default_rng(team.seed(self.random_state))
        rows = data[np.sort(rng.choice(len(data), min(len(data), max(N_ROWS, 2 * self.n_atoms)), replace=False))]
        whitening = Whitening.of(rows, WHITENING_FLOOR, standardise=True)
        self.atoms_ = learn_atoms(
            whitening(rows),
            self.n_atoms,
            self.dictionary,
            self.n_nonzero,
            10,
            rng=rng,
            team=team,
            eight_bit=self.precision == "auto",
            device=self.device,
        )
        self.filters_, self.offsets_ = whitening.fold(self.atoms_)
        self.levels_ = np.array([whitening.mean, np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1)], np.float32)
        book = Codebook(self.filters_, self.offsets_, self.threshold, self.two_sided)
        sample = code_rows(rows[:: 1 + len(rows) // 2000], book)
        self.scale_ = np.array(np.sqrt(sample.var(0).mean()) or 1.0, np.float32)
        return self

    @property
    def codebook_(self) -> Codebook:
        """Its codes have a mean variance of 1."""
        scale = self.scale_
        book = Codebook(self.filters_ / scale, self.offsets_ / scale, float(self.threshold / scale), self.two_sided)
        return book.for_rows(self.levels_) if self.precision == "auto" and self.levels_.size else book

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Encode vectors.

        Args:
            X: (row, value) vectors.

        Returns:
            (row, code) float32 codes.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=[np.float32, np.float64], reset=False)
        book = self.codebook_
        check_memory(4 * len(rows) * book.n_codes, f"the codes of {len(rows):,} rows", "transform them in batches")
        return code_rows(rows, book, self.device)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the codes.

        Args:
            input_features: Not used.

        Returns:
            (code,) names such as atom7+.
        """
        check_is_fitted(self)
        sides = "+-" if self.two_sided else "+"
        return np.array([f"atom{a}{side}" for side in sides for a in range(self.n_atoms)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_restored(self) -> None:
        width = self.n_features_in_
        if self.filters_.shape != (width, *self.offsets_.shape) or self.levels_.shape not in ((2, 0), (2, width)):
            raise ValueError("its atoms do not match its inputs")
