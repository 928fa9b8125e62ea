"""Hidden causes, beside FastICA or NMF with each source cut in two, and the states of a hidden Markov model.

SEEDS in the environment sets how many seeds are run.
"""

import importlib.util
import os
import time
import warnings

import numpy as np
import pandas as pd
from datasets import command, show
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, FastICA

import mien
from mien.causes.recordings import correlations

SEEDS = range(int(os.environ.get("SEEDS", 3)))
warnings.simplefilter("ignore")


def matched(states, truth):
    """The mean absolute correlation of the best one-to-one match, with 0 for a true cause that is left over."""
    alike = np.abs(correlations(states, truth))
    return alike[linear_sum_assignment(-alike)].sum() / truth.shape[1]


def cut_in_two(sources):
    return np.transpose([KMeans(2, n_init=2, random_state=0).fit_predict(source[:, None]) for source in sources.T])


def peers(values, n_causes):
    """They are told the true number."""
    yield "FastICA", cut_in_two(FastICA(min(n_causes, values.shape[1]), random_state=0).fit_transform(values))
    if values.min() >= 0 and values.shape[1] >= n_causes:
        yield (
            "NMF",
            cut_in_two(NMF(n_causes, random_state=0).fit_transform(uniform_filter1d(1.0 * values, 3, 0).clip(0))),
        )
    if importlib.util.find_spec("hmmlearn"):
        from hmmlearn.hmm import GaussianHMM

        yield "HMM", np.eye(8)[GaussianHMM(8, n_iter=20, random_state=0).fit(values).predict(values)]


def fitted(signals, seed):
    start = time.process_time()
    model = mien.CauseModel(random_state=seed, progress=False).fit(signals)
    return model, time.process_time() - start


def one_set(folder, name):
    signals, path = pd.read_csv(folder / "causes" / name / "signals.csv"), folder / "causes" / name / "truth.csv"
    models, seconds = zip(*(fitted(signals, seed) for seed in SEEDS))
    figures = {
        "found": [model.n_causes_ for model in models],
        "seconds": np.median(seconds),
        "most_seconds": max(seconds),
    }
    if not path.exists():
        return show(name, **figures)
    truth = pd.read_csv(path).to_numpy()
    scores = [matched(model.transform(signals)[0] > 0.5, truth) for model in models]
    by_guide = np.mean([model.causes_["by_guide"].mean() for model in models])
    show(name, mean=np.mean(scores), worst=min(scores), true=truth.shape[1], **figures, guide_alone=by_guide)
    show("  peers", **{peer: matched(states, truth) for peer, states in peers(signals.to_numpy(), truth.shape[1])})


def simulated(folder):
    for name in ("six_in_twelve", "eight_in_four", "twenty_in_forty", "drifting", "none"):
        one_set(folder, name)


def discrete(folder):
    for name in ("bars", "spikes"):
        one_set(folder, name)


def real(folder):
    for name in ("water", "home_1", "home_2", "home_3"):
        one_set(folder, name)


def growth(folder):
    values = pd.read_csv(folder / "causes" / "six_in_twelve" / "signals.csv").to_numpy()
    times = []
    for copies in (1, 1, 10):
        model, seconds = fitted([np.tile(values, (copies, 1))], 0)
        start = time.process_time()
        model.transform([np.tile(values, (copies, 1))])
        times.append(np.array([seconds, time.process_time() - start]))
    show("at ten times the frames", **dict(zip(("fit", "transform"), times[2] / times[1])))


if __name__ == "__main__":
    command([simulated, discrete, real, growth])
