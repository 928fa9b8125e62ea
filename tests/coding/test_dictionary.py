import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import orthogonal_mp

from coding.dictionary import assigned_sums, learn_atoms
from coding.omp import omp


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@given(st.integers(1, 8), st.integers(10, 70))
def test_omp_equals_scikit_learns(n_nonzero, n_atoms):
    rng = np.random.default_rng(n_atoms)
    rows, atoms = rng.standard_normal((20, 12)), unit(rng.standard_normal((n_atoms, 12)))
    np.testing.assert_allclose(
        omp(rows, atoms, n_nonzero).toarray(), orthogonal_mp(atoms.T, rows.T, n_nonzero_coefs=n_nonzero).T, atol=1e-8
    )


def test_omp_is_not_misled_by_long_or_repeated_atoms():
    atoms = np.array([[1.0, 0, 0], [8, 6, 0], [1, 0, 0]])
    np.testing.assert_allclose(
        omp(np.array([[2.0, 0, 0], [4, 3, 0], [0, 0, 0]]), atoms, 1).toarray(), [[2, 0, 0], [0, 0.5, 0], [0, 0, 0]]
    )
    np.testing.assert_allclose(omp(np.array([[1.0, 2, 3]]), atoms, 3) @ atoms, [[1, 2, 0]])
    with pytest.raises(ValueError, match="n_nonzero is 4"):
        omp(atoms, atoms, 4)


@pytest.mark.parametrize("signed", [False, True])
def test_an_iteration_equals_plain_numpy(signed):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((1300, 9), np.float32)
    atoms = unit(rng.standard_normal((41, 9), np.float32))
    products = rows @ atoms.T
    chosen = (products if signed else np.abs(products)).argmax(1)[:, None] == np.arange(41)
    np.testing.assert_allclose(
        assigned_sums(rows, atoms, signed), (chosen * (1 if signed else products)).T @ rows, atol=1e-3
    )


@pytest.mark.parametrize(("method", "n_nonzero"), [("omp", 1), ("omp", 2), ("kmeans", 1)])
def test_learning_finds_the_atoms_that_made_the_data(method, n_nonzero):
    rng = np.random.default_rng(0)
    truth = unit(rng.standard_normal((6, 40)))
    rows = sum(
        truth[rng.integers(6, size=2000)] * rng.uniform(0.5, 2, (2000, 1)) for _ in range(n_nonzero)
    ) + 0.02 * rng.standard_normal((2000, 40))
    assert np.median(np.abs(truth @ learn_atoms(rows, 12, method, n_nonzero, rng=rng).T).max(1)) > 0.95
