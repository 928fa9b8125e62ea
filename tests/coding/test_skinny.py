import torch
from hypothesis import example, given
from hypothesis import strategies as st

from coding import skinny


@given(st.integers(0, 140), st.sampled_from([1, 7, 2048, 2051]), st.integers(1, 34))
@example(65, 2051, 11)
def test_products_equal_torchs(n_rows, width, n_columns):
    generator = torch.Generator().manual_seed(0)
    matrix, right, left = (
        torch.randn(shape, generator=generator) for shape in ((n_rows, width), (width, n_columns), (n_rows, n_columns))
    )
    torch.testing.assert_close(skinny.times(matrix, right), matrix @ right, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(
        skinny.transposed_times(matrix, left.relu()), matrix.T @ left.relu(), atol=1e-3, rtol=1e-4
    )
