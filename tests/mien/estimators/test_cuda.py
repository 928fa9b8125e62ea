import numpy as np
import pytest
import torch

import mien
from tests.simulated import digits, quick
from tests.stored.make import inputs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_a_sequence_model_moves_between_devices(series, tmp_path):
    sequences, labels = series
    holed = sequences[0].copy()
    holed[5:8, 1] = np.nan
    model = quick(device="cuda", n_hidden=(5, 3)).fit(
        [holed, *sequences[1:]], [label if index % 2 else None for index, label in enumerate(labels)]
    )
    model.save(tmp_path / "model.mien")
    on_cpu, again = mien.load(tmp_path / "model.mien"), mien.load(tmp_path / "model.mien", "cuda")
    assert next(again.pair_.parameters()).is_cuda
    for call in (
        lambda m: m.score_samples([holed]),
        lambda m: m.predict_proba([holed]),
        lambda m: m.predict_next([holed]),
        lambda m: m.impute([holed]),
        lambda m: m.segment_proba([holed]),
        lambda m: m.transform([holed]),
        lambda m: m.sample(10, prime=holed, random_state=0),
        lambda m: m.sample(10, "calm", random_state=0),
        lambda m: m.forecast([holed], 3, n_draws=2),
    ):
        np.testing.assert_allclose(call(again), call(on_cpu), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ["motion", "binary", "counts"])
def test_every_kind_trains_and_samples(kind, walks):
    data = (
        walks
        if kind == "motion"
        else np.random.default_rng(0).poisson(0.5, (4, 30, 60)).clip(max=1 if kind == "binary" else 9)
    )
    on_cpu, model = (quick(device=device).fit(data) for device in ("cpu", "cuda"))
    assert model.score(data) == pytest.approx(on_cpu.score(data), rel=0.02)
    holed = model.sample(10)
    holed[4, 3] = np.nan
    assert np.isfinite(model.impute([holed])).all()


def test_a_checkpoint_resumes_on_another_device(series, tmp_path):
    options = {"checkpoint": tmp_path / "checkpoint", "resume": True}
    first, second = (quick(device=device, discount=0.5).fit(*series, **options) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(second.score_samples(*series), first.score_samples(*series), rtol=1e-3)


def test_sampled_labels_and_window_codes_match_the_cpus():
    data, labels = np.random.default_rng(0).normal(size=(20, 12, 3)), [*range(17), None, None, None]
    scores = [quick(device=device, label_features="codes").fit(data, labels).score(data) for device in ("cpu", "cuda")]
    assert scores[1] == pytest.approx(scores[0], rel=0.02)


@pytest.mark.parametrize("streaming", [False, True])
def test_image_codes_match_the_cpus(streaming, tmp_path):
    images, labels = digits()
    model = mien.ImageClassifier(
        mien.ImageCoder(20, 40, patch_size=4, random_state=0, device="cuda"), streaming=streaming
    ).fit(images, labels)
    model.save(tmp_path / "model.mien")
    assert model.score(images, labels) > 0.9
    np.testing.assert_allclose(
        mien.load(tmp_path / "model.mien").predict_proba(images), model.predict_proba(images), atol=0.02
    )


def test_speech_codes_match_the_cpus():
    speech = inputs()["speech"]
    found = [
        mien.SpeechClassifier(8, random_state=0, device=device).fit(speech).predict_proba(speech)[0]
        for device in ("cpu", "cuda")
    ]
    np.testing.assert_allclose(*found, atol=0.05)
