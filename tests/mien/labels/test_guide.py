"""The labels that users get are those of the guide q(y | v)."""

import numpy as np
import pytest
import torch
from pyro.infer import Trace_ELBO

import mien
from mien.labels import classifier as bouts
from tests.simulated import bumps, quick, rhythms, tracks


@pytest.fixture(scope="module")
def by_frames():
    values, truth = rhythms(0, 9)
    return quick(max_steps=0).fit([values], [truth])


@pytest.fixture(scope="module")
def by_series():
    series, labels = bumps(12, 0)
    return quick(max_steps=0).fit(list(series), labels)


@torch.no_grad()
def guide_logits(model, sequences):
    return model.pair_.classifier(model.batch(sequences)).numpy()


def test_the_guide_labels_frames_beside_padding(by_frames):
    values, truth = rhythms(1, 9)
    logits = guide_logits(by_frames, [values, values[:250]])
    assert logits.shape == (2, 900, 3) and (logits[0].argmax(1) == truth).mean() > 0.9
    np.testing.assert_allclose(logits[1, :250], guide_logits(by_frames, [values[:250]])[0], atol=1e-4)


def test_the_guide_tells_the_shapes_of_whole_series_apart(by_series):
    series, labels = bumps(40, 1)
    found = np.array(by_series.classes_)[guide_logits(by_series, list(series)).mean(1).argmax(1)]
    assert (found == labels).all()


@pytest.mark.parametrize("name", ["by_frames", "by_series"])
def test_a_guide_learns_from_the_elbo(name, request):
    model = request.getfixturevalue(name)
    pair, sequences = model.pair_, [rhythms(1, 1)[0]] if name == "by_frames" else list(bumps(2, 1)[0])
    loss = Trace_ELBO().differentiable_loss(pair.model, pair.guide, pair.with_labels(model.batch(sequences)))
    (gradient,) = torch.autograd.grad(loss, pair.classifier.bias)
    assert gradient.isfinite().all() and gradient.abs().max() > 0


def test_a_long_recording_gets_the_same_chances_in_pieces(by_frames, monkeypatch):
    values = rhythms(1)[0]
    whole = by_frames.segment_proba([values])[0]
    monkeypatch.setattr(bouts, "CELLS_AT_ONCE", 40)
    np.testing.assert_allclose(by_frames.segment_proba([values])[0], whole, atol=1e-3)


def test_bouts_that_differ_only_in_the_order_of_their_halves_are_told_apart():
    def recording(seed, count):
        rng = np.random.default_rng(seed)
        kinds = rng.permutation(np.arange(count) % 2)
        levels = np.array([[0, 0, 1, -1], [0, 0, -1, 1]])[kinds].repeat(50)
        labels = np.array([["rest", "rest", "sit", "sit"], ["rest", "rest", "rise", "rise"]])[kinds].repeat(50)
        return levels + 0.3 * rng.normal(size=len(levels)), labels

    (values, labels), (new, truth) = recording(0, 6), recording(1, 12)
    assert (quick(max_steps=0).fit([values], [labels]).segment([new])[0] == truth).mean() > 0.95


def test_clips_of_tracked_points_are_labelled_anywhere_in_the_arena():
    def clips(seed, place):
        table, labels = tracks(seed, place)
        return mien.read_sequences(table.assign(clip=np.arange(600) // 60, label=labels), id="clip", label="label")

    new = clips(1, 900)
    assert list(quick(max_steps=0).fit(clips(0, 100)).predict(new)) == list(new.labels)
