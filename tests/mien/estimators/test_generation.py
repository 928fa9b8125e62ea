import numpy as np
import pytest

import mien
from mien.data.styles import style_weights
from tests.simulated import quick


def nearest_style(walks, frames):
    return walks.labels[np.argmin([np.abs(frames.mean(0) - clip.mean(0)).sum() for clip in walks])]


def test_each_style_keeps_walking(walker, walks):
    thigh = walks.layout.columns.index("LeftThigh rotation X")
    for clip, style in zip(walks, walks.labels):
        frames = walker.sample(900, style, random_state=0)[-300:]
        assert nearest_style(walks, frames) == style
        assert frames[:, thigh].std() > 0.5 * clip[:, thigh].std()


def test_a_sampler_learns_from_unlabelled_clips_as_from_labelled_ones():
    clips = mien.walking_figures(2, 3)
    few = [label if index % 2 == 0 else None for index, label in enumerate(clips.labels)]
    models = [quick().fit(clips, given) for given in (clips.labels, few)]
    np.testing.assert_allclose(*(model.sample(20, "march", random_state=0) for model in models), rtol=1e-3)


def test_schedules_and_blends(walker, walks):
    frames = walker.sample(300, [(0, "march"), (120, "sneak")], random_state=0)
    assert [nearest_style(walks, part) for part in (frames[:120], frames[180:])] == ["march", "sneak"]
    spine = walks.layout.columns.index("Spine rotation X")
    leans = [
        walker.sample(200, {"march": 1 - share, "sneak": share}, random_state=0)[:, spine].mean()
        for share in (0, 0.3, 0.7, 1)
    ]
    assert leans == sorted(leans)


def test_a_ramp_is_smooth_and_convex(walker):
    weights = style_weights(walker.fitted_.schema, [(0, "march"), (10, {"sneak": 3, "stroll": 1})], 60, 30)
    np.testing.assert_allclose(weights[[9, 39]], [[1, 0, 0], [0, 0.75, 0.25]])
    assert np.abs(np.diff(weights, axis=0)).max() < 0.051 and np.allclose(weights.sum(1), 1)


def test_a_prime_is_continued_in_its_style(walker, walks):
    chains = walker.sample(60, prime=walks[1][:100], n_chains=3, random_state=0)
    assert chains.shape == (3, 60, walks.n_channels) and not np.allclose(chains[0], chains[1])
    assert np.abs(chains[:, 0] - walks[1][100]).mean() < 0.3 * np.abs(walks[1] - walks[1][100]).mean()
    assert nearest_style(walks, chains[0]) == walks.labels[1]


def test_temperature_scales_the_noise(model):
    cold, warm = (np.diff(model.sample(500, "wild", random_state=0, temperature=t), axis=0).std() for t in (0.1, 1))
    assert cold < 0.6 * warm


@pytest.mark.parametrize("autoregressive", [True, "shared", False])
def test_long_runs_stay_near_the_data_even_when_it_grows(autoregressive):
    growing = 1.02 ** np.arange(200)[:, None] * [1, -1] + 0.01 * np.random.default_rng(0).normal(size=(200, 2))
    model = quick(autoregressive=autoregressive).fit([growing])
    for frames in (model.sample(100_000, random_state=0), model.forecast([growing], 100_000, n_draws=1)):
        assert np.abs(frames).max() < 3 * np.abs(growing).max()


def test_balls_keep_their_ink_and_move():
    videos = mien.bouncing_balls(5, 60)
    assert videos.shape == (5, 60, 900) and videos.min() == 0 and videos.max() == pytest.approx(1)
    np.testing.assert_allclose(videos.sum(-1), 3 * np.pi * 3.6**2 * 0.906, rtol=0.08)
    assert np.abs(np.diff(videos, axis=1)).sum(-1).min() > 1


def test_a_long_run_has_the_real_range_around_the_real_mean(walker, walks):
    legs = [name.endswith("Thigh rotation X") for name in walks.layout.columns]
    made, real = walker.sample(3000, walks.labels[0], random_state=0, plant=False)[:, legs], walks[0][:, legs]
    np.testing.assert_allclose(made.std(0), real.std(0), rtol=0.1)
    np.testing.assert_allclose(made.mean(0), real.mean(0), atol=0.03 * real.std(0).max())
