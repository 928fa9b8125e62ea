import numpy as np
import pytest
import torch
from scipy import stats
from scipy.signal import lfilter

from ppl_models.site import uniform
from tests.exact import all_states, tiny_pair, tiny_values
from tests.simulated import quick


@pytest.mark.parametrize("coupled", [False, True])
@torch.no_grad()
def test_the_density_and_the_noise_are_scipys(coupled):
    pair = tiny_pair(emission="student_t", coupled=coupled)
    emission, values, units = pair.model.emission, tiny_values(pair), all_states(pair, 3)[9] - 0.5
    batch, freedom = pair.model.batch(values, [0]), emission.freedom.numpy()
    means, log_variances = (part[0].numpy() for part in emission.moments(units, batch.frames, batch.side))
    roots = np.linalg.inv(emission.matrices()[1].numpy()) * np.exp(log_variances / 2)[:, None]
    expected = [
        stats.multivariate_t.logpdf(row, mean, root @ root.T, freedom[0])
        if coupled
        else stats.t.logpdf(row, freedom, mean, root.diagonal()).sum()
        for row, mean, root in zip(values[0], means, roots)
    ]
    np.testing.assert_allclose(emission.log_prob(units, batch.frames, batch.side)[0], expected)
    noise = emission.standard_noise(uniform((5000, 3), batch.side, torch.Generator().manual_seed(0))).numpy()
    assert stats.kstest(noise[:, 2], stats.t(freedom[-1]).cdf).pvalue > 0.01
    assert not coupled or stats.kstest((noise**2).mean(1), stats.f(3, freedom[0]).cdf).pvalue > 0.01


def test_it_beats_the_gaussian_on_spikes_and_answers_every_question():
    data = list(lfilter([1], [1, -0.8], np.random.default_rng(0).standard_t(2.5, (8, 400, 3)), axis=1))
    heavy, plain = (quick(emission=name, max_steps=200).fit(data[:6]) for name in ("student_t", "gaussian"))
    assert heavy.score(data[6:]) > plain.score(data[6:]) + 0.2
    holed = data[6].copy()
    holed[50:52, 1] = np.nan
    for result in (heavy.impute([holed])[0], heavy.sample(50, random_state=0), heavy.forecast(data[6:], 5)):
        assert np.isfinite(result).all()


def test_the_default_is_gaussian_on_usual_frames_and_one_glitch_cannot_decide_its_score(walks):
    default, gaussian = (quick(max_steps=0, emission=name).fit(walks[:1]) for name in ("auto", "gaussian"))
    clean = np.array(walks[0][:100])
    usual = [model.surprise([clean])[0] for model in (default, gaussian)]
    assert np.median(np.abs(usual[0] - usual[1])) < 1e-3
    clean[50, walks.columns.index("Spine rotation X")] += 3
    worst = [-model.score_samples([clean])[0] - own.sum() for model, own in zip((default, gaussian), usual)]
    assert worst[0] < 5000 < 100_000 < worst[1]
