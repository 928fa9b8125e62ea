import gc

import matplotlib
import numpy as np
import pyro
import pytest
import torch
from hypothesis import HealthCheck, settings

import mien
from tests.simulated import styled_series

matplotlib.use("agg")
torch.set_num_threads(1)
settings.register_profile(
    "quick", max_examples=30, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_finish():
    # The collector would otherwise search all that the imports made, again and again.
    gc.freeze()


@pytest.fixture(autouse=True)
def _validation():
    with pyro.validation_enabled(True):
        yield


@pytest.fixture(scope="session")
def series():
    return styled_series(np.random.default_rng(0))


@pytest.fixture(scope="session")
def model(series):
    return mien.SequenceModel(8, 4, max_steps=150, random_state=0, progress=False).fit(*series)


@pytest.fixture(scope="session")
def walks():
    return mien.walking_figures(n_clips=1, seconds=8)


@pytest.fixture(scope="session")
def walker(walks, tmp_path_factory, worker_id):
    """The slowest fit, which the processes of one run share."""
    folder = tmp_path_factory.getbasetemp()
    if not (path := (folder if worker_id == "master" else folder.parent) / "walker.mien").exists():
        mien.SequenceModel(40, 20, max_steps=400, random_state=0, progress=False).fit(walks).save(path)
    return mien.load(path)
