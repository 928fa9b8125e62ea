"""Each integer kernel, forced in turn, against whole numbers in NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from coding import vectors
from coding.dictionary import assigned_plain, assigned_sums
from coding.eight_bit import instructions, kernels
from coding.eight_bit.rounding import GAIN, Rounded
from coding.encoder import Codebook, Pooling, code_images, code_plain, code_rows, pool_plain
from coding.patches import patch_view

EACH = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.skipif(name not in instructions.available(), reason=f"no {name} here"))
        for name in instructions.KERNELS
    ],
)


def codebook(width, n_atoms, two_sided=True):
    rng = np.random.default_rng(n_atoms)
    filters = rng.standard_normal((width, n_atoms), np.float32) / np.float32(width**0.5)
    return Codebook(filters, rng.standard_normal(n_atoms, np.float32), 0.25, two_sided)


def whole_codes(images, size, atoms):
    """(image, patch, side, atom) in int64."""
    patches = patch_view(images, size).reshape(len(images), -1, size * size * images.shape[3]).astype(float)
    gains = GAIN / np.sqrt(patches.var(2, ddof=1, keepdims=True) + 10)
    scaled = (np.float32(patches) - np.float32(patches.mean(2, keepdims=True))) * np.float32(gains)
    responses = np.rint(scaled).clip(-127, 127).astype(np.int64) @ atoms.weights + atoms.offsets
    return (np.stack([responses, -responses], 2) - atoms.thresholds).clip(0)


def pooled(name, images, size, cells, atoms, maximum):
    return kernels.pool(np.float32(images), size, cells, atoms, maximum, name)[..., : len(atoms.steps)]


@EACH
@given(
    st.tuples(st.integers(9, 35), st.integers(9, 30), st.sampled_from([1, 3, 4])),
    st.integers(2, 9),
    st.sampled_from([1, 7, 64, 81]),
    st.booleans(),
)
def test_pooled_codes_are_exact(name, shape, size, n_atoms, maximum):
    rng, atoms = np.random.default_rng(size), codebook(size * size * shape[2], n_atoms).for_patches().rounded
    images = rng.integers(256, size=(2, *shape))
    codes = whole_codes(images, size, atoms)
    cells = rng.permutation(codes.shape[1]) % min(3, codes.shape[1])
    expected = [(np.max if maximum else np.sum)(codes[:, cells == cell], 1) for cell in np.unique(cells)]
    np.testing.assert_array_equal(pooled(name, images, size, cells, atoms, maximum), np.stack(expected, 1))


@EACH
@pytest.mark.parametrize("width", [3, 108, 130, 429, 3000])
def test_the_longest_rows_along_the_atoms_do_not_overflow(name, width):
    rng = np.random.default_rng(0)
    halves = np.arange(width)[:, None] % 4 < 2
    shapes = np.c_[np.ones(width), halves, np.eye(width)[:, :2].sum(1), halves * (np.arange(width) < 100)[:, None]]
    shapes = np.c_[shapes, rng.standard_normal((width, 4))]
    rows = np.rint(GAIN * shapes / np.sqrt(np.mean(shapes**2, 0))).clip(-127, 127).T.astype(int)
    rows, atoms = np.r_[rows, -rows], Rounded.of(np.c_[shapes, -shapes])
    np.testing.assert_array_equal(kernels.products(rows, atoms, name), rows @ atoms.weights)


@EACH
def test_large_and_flat_images_do_not_overflow(name):
    stripes = 255 * (np.arange(700) % 2) * np.ones((1, 700, 1), int)
    images = np.r_[stripes, 0 * stripes + 255][..., None]
    atoms = Rounded.of(patch_view(images, 4)[0, 0, :1].reshape(1, 16).T - 127.5, np.array([3.0]), 0.25)
    expected = whole_codes(images, 4, atoms).sum(1)
    assert expected.max() > 2**31
    np.testing.assert_allclose(pooled(name, images, 4, np.zeros(697**2, int), atoms, False)[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize("name", [*instructions.available(), None])
@pytest.mark.parametrize("pooling", [Pooling(), Pooling(5, (3, 2), True), Pooling(3, (2, 3), smooth=True)])
def test_every_machine_gives_the_same_codes(name, pooling, monkeypatch):
    monkeypatch.setattr(kernels, "best_kernel", lambda: name)
    images = np.random.default_rng(0).integers(256, size=(3, 24, 21, 3), dtype=np.uint8)
    book = codebook(3 * pooling.patch_size**2, 70)
    found = code_images(images, book.for_patches(), pooling)
    np.testing.assert_allclose(found, pool_plain(images, book.for_patches(), pooling), atol=2e-4)
    assert 0 < np.abs(found - code_images(images, book, pooling)).mean() < 0.02 * found.mean()


@pytest.mark.parametrize("name", [*instructions.available(), None])
def test_rows_in_any_units_are_coded_alike(name, monkeypatch):
    monkeypatch.setattr(kernels, "best_kernel", lambda: name)
    levels = np.float32([np.linspace(-50, 50, 45), np.geomspace(0.1, 100, 45)])
    rows, book = np.float32(np.random.default_rng(0).standard_t(3, (100, 45))) * levels[1] + levels[0], codebook(45, 70)
    book = book._replace(filters=book.filters / levels[1][:, None])
    found = code_rows(rows, book.for_rows(levels))
    assert np.abs(found - code_plain(torch.tensor(rows), book.for_rows(levels)).numpy()).mean() < 1e-4
    assert np.abs(found - code_rows(rows, book)).mean() < 0.02


@pytest.mark.parametrize("signed", [False, True])
def test_rows_are_assigned_alike_in_bytes_floats_and_torch(signed):
    rng = np.random.default_rng(0)
    atoms = rng.standard_normal((300, 40), np.float32) / np.float32(40**0.5)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    rows = atoms[np.arange(3300) % 300] + 0.02 * rng.standard_normal((3300, 40), np.float32)
    expected = assigned_sums(rows, atoms, signed)
    np.testing.assert_allclose(assigned_sums(rows, atoms, signed, eight_bit=True), expected, atol=0.1)
    np.testing.assert_allclose(assigned_plain(torch.tensor(rows), atoms, signed), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("features", "expected"),
    [("+avx2,-avx512bw,+fma", ["avx2"]), ("+neon", []), ("+avx2,+avxvnni", ["avxvnni", "avx2"])],
)
def test_kernels_are_chosen_by_features(features, expected, monkeypatch):
    monkeypatch.setattr(vectors.config, "CPU_FEATURES", features)
    monkeypatch.setattr(vectors.config, "ENABLE_AVX", True)
    monkeypatch.setattr(vectors, "features", vectors.features.__wrapped__)
    assert instructions.available() == expected


def test_a_cached_kernel_is_kept_under_the_processors_features():
    codegen = kernels._contrast.targetctx.codegen()
    key = kernels._contrast._cache._index_key((), codegen)
    assert codegen._tm_features in key[1] and codegen._get_host_cpu_name() in key[1]
