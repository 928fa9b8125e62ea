"""Every method asks the same model, whatever the emission, the labels, the covariates, the gaps and the memory."""

import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch

import mien
from ppl_models.emissions import BY_NAME, DiscreteEmission, RealEmission
from ppl_models.layers import bernoulli_log_prob
from tests.simulated import autoregression, quick

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_FRAMES, N_ASKED = 180, 40
# Each pair of choices occurs both ways: (labels, covariates, gaps, long memory).
CHOICES = [(0, 0, 0, 0), (1, 1, 1, 0), (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)]
EMISSIONS = [*BY_NAME, "skewed", "coin"]


class Skewed(RealEmission):
    """Gumbel's noise, whose mean is not zero."""

    def log_density(self, noise):
        return -noise - (-noise).clamp(max=20).exp()

    def standard_noise(self, noise):
        return -(-noise.log()).log()


class Coin(DiscreteEmission):
    support, bounds, can_couple = "binary", (0, 1), False

    def start_from(self, values):
        self.centre.copy_(values.nanmean(0))

    def features(self, values):
        return values - self.centre

    def log_prob(self, units, frames, side):
        cells = bernoulli_log_prob(self.location(side, units=units, history=frames.history), frames.values)
        return (cells if frames.observed is None else cells * frames.observed).sum(-1)

    def mean(self, units, frames, side, noise):
        return self.location(side, units=units, history=frames.history).sigmoid()

    def draw(self, units, frames, side, noise, temperature=1.0):
        return (noise < self.mean(units, frames, side, noise)).to(noise)


class Case(NamedTuple):
    model: mien.SequenceModel
    table: pd.DataFrame
    label: str | None
    price: np.ndarray | None

    def asked(self, stop=N_ASKED):
        """The arguments of a method, for the first frames."""
        return {
            "sequences": [self.table[:stop]],
            "labels": [self.label],
            "covariates": None if self.price is None else [self.price[:stop]],
        }

    def forecast(self, n_draws):
        known = None if self.price is None else [self.price[N_ASKED:][:1]]
        return self.model.forecast(n_steps=1, n_draws=n_draws, future_covariates=known, **self.asked())[0, :, 0]

    def observe(self, stream, time, frame=None):
        frame = self.table.iloc[time] if frame is None else frame
        return stream.observe(frame, self.label, None if self.price is None else self.price[time])


def cases():
    for emission in EMISSIONS:
        for number, choices in enumerate(CHOICES):
            yield pytest.param((emission, *choices), id=f"{emission}-{number}")


@pytest.fixture(scope="module")
def _own_emissions():
    BY_NAME.update(skewed=Skewed, coin=Coin)
    yield
    del BY_NAME["skewed"], BY_NAME["coin"]


def made(emission, has_labels, has_covariates, has_gaps, long_memory):
    rng, support = np.random.default_rng(0), BY_NAME[emission].support
    index, price = pd.date_range("2024-01-01", periods=N_FRAMES), rng.normal(size=(N_FRAMES, 1))
    tables = []
    for shift in (0, 1):
        level = (
            np.sin(np.arange(N_FRAMES)[:, None] * 2 * np.pi / 7 + np.arange(3)) + 0.5 * price * has_covariates + shift
        )
        values = {
            "real": 20 + 3 * level + autoregression(rng, N_FRAMES, 0.5),
            "binary": level + rng.normal(size=level.shape) > 0.5,
        }.get(support, rng.poisson(np.exp(1 + level / 2)))
        tables.append(pd.DataFrame(values, index, ["a", "b", "c"], float))
        if has_gaps:
            tables[-1].iloc[[12, 25], 1] = tables[-1].iloc[30] = np.nan
    model = quick(emission=emission, long_memory=bool(long_memory), max_steps=4)
    model.fit(tables, ["x", "y"] if has_labels else None, [price, price] if has_covariates else None)
    return Case(model, tables[1], "y" if has_labels else None, price if has_covariates else None)


def answers(case):
    model, holed = case.model, case.table.copy()
    holed.iloc[20:23, 0] = np.nan
    stream = model.stream()
    return {
        "forecast": case.forecast(20),
        "predict_next": model.predict_next(**case.asked())[0],
        "surprise": model.surprise(**case.asked(8))[0],
        "score": model.score(**case.asked()),
        "impute": model.impute(**case._replace(table=holed).asked())[0],
        "sample": model.sample(12, case.label, random_state=0),
        "observe": [case.observe(stream, time) for time in range(2)],
        "generate": [stream.generate(case.label) for _ in range(12)],
    }


@pytest.mark.usefixtures("_own_emissions")
@pytest.mark.parametrize("options", cases())
def test_the_methods_agree(options, tmp_path):
    case = made(*options)
    model, stream = case.model, case.model.stream()

    streamed = [case.observe(stream, time) for time in range(N_ASKED)]
    np.testing.assert_allclose(streamed, model.surprise(**case.asked())[0], rtol=1e-3, atol=1e-2)

    draws = case.forecast(1000)
    ahead = stream.forecast(1, 1000, covariates=None if case.price is None else case.price[N_ASKED])[:, 0]
    for mean in (model.predict_next(**case.asked(N_ASKED + 1))[0][-1], ahead.mean(0)):
        assert (np.abs(draws.mean(0) - mean) < 0.15 * draws.std(0) + 0.01).all()

    first = answers(case)
    model.save(tmp_path / "m.mien")
    for name, found in answers(case._replace(model=mien.load(tmp_path / "m.mien"))).items():
        np.testing.assert_allclose(found, first[name], rtol=1e-5, atol=1e-5, err_msg=name)

    generator = torch.Generator().manual_seed(0)
    for parameter in model.pair_.parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    assert not [name for name, found in answers(case).items() if np.array_equal(found, first[name])]


@pytest.mark.usefixtures("_own_emissions")
@pytest.mark.parametrize("emission", ["gaussian", "student_t", "skewed", "negative_binomial", "coin"])
@pytest.mark.parametrize("long_memory", [0, 1])
def test_a_forecast_draws_from_the_density_that_surprise_scores(emission, long_memory):
    case = made(emission, 1, 1, 0, long_memory)
    stream, draws = case.model.stream(), case.forecast(4000)[:, 0]
    for time in range(N_ASKED):
        case.observe(stream, time)
    is_real = BY_NAME[emission].support == "real"
    points = np.linspace(*np.percentile(draws, [5, 95]), 12) if is_real else np.arange(max(2, np.median(draws) + 1))
    chances = np.exp([-case.observe(copy.copy(stream), N_ASKED, [point, np.nan, np.nan]) for point in points])
    if is_real:
        assert np.trapezoid(chances, points) == pytest.approx(0.9, abs=0.025)
    else:
        np.testing.assert_allclose(chances, (draws[:, None] == points).mean(0), atol=0.03)


@pytest.mark.parametrize("fitted_on", ["frame", "list", "array"])
def test_a_frame_in_a_list_has_its_times_read_like_the_frame(fitted_on):
    values = 10 + 5 * np.sin(np.arange(400) * np.pi / 12) + 0.1 * np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"y": values}, pd.date_range("2024-01-01", periods=400, freq="h"))
    model = quick(max_steps=0).fit({"frame": table, "list": [table], "array": [values]}[fitted_on])
    skipping = table[:390].drop(table.index[375:387])
    for given in (skipping, [skipping], skipping[::-1], [skipping[::-1]]):
        found = model.forecast(given, 2, as_frame=True)
        found = (found[0] if isinstance(given, list) else found)["q50"]
        assert found.index.equals(table.index[390:392])
        np.testing.assert_allclose(found["y"], values[390:392], atol=0.5)
