import numpy as np
import torch

from tests.exact import tiny_pair
from tests.simulated import quick


@torch.no_grad()
def test_drawing_key_by_key_uses_the_logits_that_score():
    model = tiny_pair(emission="keyboard", n_channels=60, order=4, size=0.2).model
    model.emission.span.copy_(torch.tensor([3, 55]))
    past = np.random.default_rng(0).random((1, 6, 60)) < 0.2
    batch, units, noise = model.batch(past, [1]), torch.full((1, 6, 2), 0.5).double(), torch.rand(1, 6, 60).double()
    drawn = model.emission.draw(units, batch.frames, batch.side, noise)
    past[0, -1] = drawn[0, -1].numpy()
    scored = model.emission.logits(units, model.batch(past, [1]).frames, batch.side).sigmoid()
    torch.testing.assert_close(model.emission.mean(units, batch.frames, batch.side, noise)[0, -1], scored[0, -1])


def test_rolls_get_it_by_default_and_a_chord_is_learned_for_all_keys():
    def fifths(roots):
        return np.eye(88)[roots] + np.eye(88)[roots + 7]

    rng = np.random.default_rng(0)
    training = [fifths(rng.integers(20, 30, 30) * 2) for _ in range(12)]
    model, unseen = quick(max_steps=80).fit(training), [fifths(rng.integers(20, 29, 30) * 2 + 1)]
    assert model.pair_.shape.emission == "keyboard"
    assert quick(max_steps=0).fit([roll[:, 30:] for roll in training]).pair_.shape.emission == "bernoulli"
    wrong = [np.eye(88)[unseen[0].argmax(1)]]
    wrong[0][np.arange(30), unseen[0].argmax(1) + 6] = 1
    assert model.score(unseen) > model.score(wrong) + 2
    holed = training[0].copy()
    holed[5, holed[5].argmax() + 7] = np.nan
    assert model.impute([holed])[0][np.isnan(holed)] > 0.5
    assert set(np.unique(model.sample(20, random_state=0))) == set(np.unique(model.forecast(unseen, 2, n_draws=3)))
