import math

import numpy as np
import pytest

import mien
from ppl_models.emissions import BY_NAME, RealEmission
from tests.simulated import quick


def test_an_emission_of_the_users_own_fits_saves_and_samples(series, tmp_path):
    class Laplace(RealEmission, name="laplace"):
        def log_density(self, noise):
            return -noise.abs() - math.log(2)

        def standard_noise(self, noise):
            return -(noise - 0.5).sign() * (1 - 2 * (noise - 0.5).abs()).log()

    try:
        model = quick(emission="laplace").fit(*series)
        model.save(tmp_path / "m.mien")
        again = mien.load(tmp_path / "m.mien")
        assert isinstance(again.pair_.model.emission, Laplace) and again.score(*series) == model.score(*series)
        assert again.sample(300, "wild", random_state=0).mean() == pytest.approx(np.mean(series[0][-1]), abs=20)
    finally:
        del BY_NAME["laplace"]
    with pytest.raises(mien.InputError, match="needs the emission 'laplace'"):
        mien.load(tmp_path / "m.mien")
