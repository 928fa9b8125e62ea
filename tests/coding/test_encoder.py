import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from coding.encoder import Codebook, Pooling, code_images, code_plain, code_rows, pool_plain
from coding.patches import patch_view
from coding.whitening import Whitening, normalise_contrast


def codebook(rng, width, n_atoms, two_sided):
    return Codebook(
        rng.standard_normal((width, n_atoms), np.float32) / np.float32(width**0.5),
        rng.standard_normal(n_atoms, np.float32),
        0.25,
        two_sided,
    )


@given(
    st.tuples(st.integers(9, 41), st.integers(9, 37), st.sampled_from([1, 3])),
    st.builds(
        Pooling, st.integers(2, 6), st.tuples(st.integers(1, 4), st.integers(1, 3)), st.booleans(), st.booleans()
    ),
    st.sampled_from([1, 7, 33, 401, 813]),
    st.booleans(),
)
def test_the_fused_encoder_equals_the_reference(shape, pooling, n_atoms, two_sided):
    rng, pooling = np.random.default_rng(n_atoms), pooling._replace(smooth=pooling.smooth and not pooling.maximum)
    images = rng.integers(256, size=(2, *shape), dtype=np.uint8)
    book = codebook(rng, pooling.patch_size**2 * shape[2], n_atoms, two_sided)
    np.testing.assert_allclose(code_images(images, book, pooling), pool_plain(images, book, pooling), atol=1e-4)


def test_the_reference_is_the_papers_pipeline():
    rng = np.random.default_rng(0)
    image, atoms = rng.integers(256, size=(1, 32, 32, 3), dtype=np.uint8), rng.standard_normal((5, 108))
    raw = patch_view(image, 6).reshape(-1, 108).astype(float)
    patches = (raw - raw.mean(1, keepdims=True)) / np.sqrt(raw.var(1, ddof=1, keepdims=True) + 10)
    np.testing.assert_allclose(normalise_contrast(raw), patches, atol=1e-5)
    whitening = Whitening.of(patches, 0.1)
    spectrum = np.linalg.eigvalsh(np.cov(patches.T, bias=True))
    np.testing.assert_allclose(
        np.linalg.eigvalsh(np.cov(whitening(patches).T, bias=True)), spectrum / (spectrum + 0.1), atol=1e-4
    )
    codes = np.maximum(whitening(patches) @ atoms.T - 0.25, 0).reshape(27, 27, 5)
    expected = [
        codes[rows, columns].mean((0, 1)) for rows in (np.s_[:14], np.s_[14:]) for columns in (np.s_[:14], np.s_[14:])
    ]
    np.testing.assert_allclose(
        pool_plain(image, Codebook(*whitening.fold(atoms), 0.25, False), Pooling())[0], expected, rtol=1e-3
    )


@pytest.mark.parametrize("two_sided", [False, True])
def test_vector_codes_equal_the_reference(two_sided):
    rng = np.random.default_rng(0)
    rows, book = rng.standard_normal((1500, 13), np.float32), codebook(rng, 13, 37, two_sided)
    np.testing.assert_allclose(code_rows(rows, book), code_plain(torch.tensor(rows), book), atol=1e-5)
