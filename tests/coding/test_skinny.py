import torch
from hypothesis import example, given
from hypothesis import strategies as st

from coding import skinny


@given(st.integers(0, 140), st.sampled_from([1, 7, 2048, 2051]), st.integers(1, 34), st.booleans())
@example(65, 2051, 11, True)
def test_products_equal_torchs(n_rows, width, n_columns, in_bytes):
    generator = torch.Generator().manual_seed(0)
    matrix, right, left = (
        torch.randn(shape, generator=generator) for shape in ((n_rows, width), (width, n_columns), (n_rows, n_columns))
    )
    stored = skinny.to_bytes(matrix) if in_bytes else matrix
    torch.testing.assert_close(skinny.to_floats(stored), matrix, atol=1 / 32, rtol=0)
    matrix = skinny.to_floats(stored)
    torch.testing.assert_close(skinny.times(stored, right), matrix @ right, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(
        skinny.transposed_times(stored, left.relu()), matrix.T @ left.relu(), atol=1e-3, rtol=1e-4
    )
