import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import mien
from coding import svm
from mien.estimators.codes import image_classifier
from tests.simulated import digits

IMAGES, LABELS = digits(900)


def coder(**options):
    return mien.ImageCoder(**{"n_atoms": 24, "patch_size": 4, "random_state": 0} | options)


@parametrize_with_checks([mien.LinearSVM(), mien.FrameCoder(3, random_state=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("penalty", [0.005, 0.1])
def test_the_svms_optimum_is_liblinears(penalty):
    rows = (IMAGES.reshape(900, -1) - IMAGES.reshape(900, -1).mean(0)) / 100
    ours = mien.LinearSVM(penalty, tolerance=1e-7).fit(rows, LABELS)
    theirs = LinearSVC(C=1 / (2 * penalty * 900), intercept_scaling=100, tol=1e-9, dual=False, max_iter=10_000).fit(
        rows, LABELS
    )
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=5e-3)


def test_the_svm_reads_the_callers_array_and_follows_the_noise(monkeypatch):
    rng, seen, start = np.random.default_rng(0), [], svm.Solver.__init__
    monkeypatch.setattr(
        svm.Solver, "__init__", lambda self, features, *rest: seen.append(features) or start(self, features, *rest)
    )
    rows = rng.standard_normal((600, 100), np.float32)
    clean, noisy = (mien.LinearSVM().fit(rows, rows[:, 0] + noise * rng.standard_normal(600) > 0) for noise in (0, 3))
    assert np.shares_memory(seen[0].numpy(), rows) and clean.coef_.dtype == np.float32
    assert clean.penalty_ < noisy.penalty_


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pool_from": 60},
        {"pool_from": 60, "selection": "greedy", "metric": True},
        {"pool_from": 60, "selection": "affinity", "two_sided": False},
        {"dictionary": "random", "pooling": "max", "grid": (3, 2)},
        {"n_nonzero": 3, "metric": True},
    ],
)
def test_a_pipeline_reads_digits(options):
    pipeline = clone(make_pipeline(coder(**options), mien.LinearSVM())).fit(IMAGES[:700], LABELS[:700])
    assert pipeline.score(IMAGES[700:], LABELS[700:]) > 0.88 and len(pipeline[0].atoms_) == 24


def test_vectors_go_through_a_pipeline():
    rows = IMAGES.reshape(900, -1)
    assert (
        make_pipeline(mien.FrameCoder(100, random_state=0), mien.LinearSVM())
        .fit(rows[:700], LABELS[:700])
        .score(rows[700:], LABELS[700:])
        > 0.88
    )


@pytest.mark.parametrize(
    "convert", [lambda x: x / 255, lambda x: x.astype(np.uint16) * 257, lambda x: x.astype(float)[:, None]]
)
def test_the_scale_of_the_pixels_does_not_matter(convert):
    fitted = coder().fit(IMAGES)
    np.testing.assert_allclose(fitted.transform(convert(IMAGES)), fitted.transform(IMAGES), atol=0.02)
    assert np.corrcoef(coder().fit_transform(convert(IMAGES)).ravel(), fitted.transform(IMAGES).ravel())[0, 1] > 0.99


def test_blank_images_give_finite_codes():
    blank = np.zeros_like(IMAGES[:30])
    assert (
        np.isfinite(coder().fit(IMAGES).transform(blank)).all()
        and np.isfinite(coder(pool_from=30).fit_transform(blank)).all()
    )


def test_faint_images_get_the_codes_of_strong_ones():
    strong = 200 * (IMAGES[:200] / IMAGES.max())
    faint, usual = (coder(precision="float32").fit_transform(images) for images in (strong / 16, strong))
    np.testing.assert_allclose(faint, usual, atol=1e-3)


@pytest.mark.parametrize("streaming", [False, True])
def test_a_classifier_learns_with_flips_and_unlabelled_images(streaming):
    labels = [None if index % 7 == 0 else f"digit {label}" for index, label in enumerate(LABELS)]
    model = mien.ImageClassifier(coder(), flips=True, streaming=streaming).fit(IMAGES[:700], labels[:700])
    assert model.score(IMAGES[700:], labels[700:]) > 0.8
    np.testing.assert_allclose(model.predict_proba(IMAGES[:9]), model.predict_proba(IMAGES[:9, :, ::-1]), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "images", "message"),
    [
        ({"n_atoms": 60}, IMAGES[:2], "60 atoms cannot be learned from 50 patches"),
        ({"patch_size": 9}, IMAGES, "8 by 8 pixels, but patches of 9"),
        ({"n_nonzero": 25}, IMAGES, "n_nonzero is 25"),
        ({"n_atoms": 10**6}, IMAGES, "atoms is past the limit"),
        ({"pool_from": 3}, IMAGES, "pool_from must be a whole number of at least 24"),
        ({}, np.full((3, 8, 8), np.nan), "image 0 has a pixel that is NaN"),
    ],
)
def test_impossible_requests_are_refused(options, images, message):
    with pytest.raises(mien.InputError, match=message):
        coder(**options).fit(images)


def test_features_that_would_not_fit_are_refused():
    with pytest.raises(mien.InputError, match="would take"):
        coder().fit(IMAGES).transform(np.broadcast_to(IMAGES[0], (10**10, 8, 8)))


@pytest.mark.parametrize("options", [{}, {"pool_from": 60}, {"metric": True, "precision": "float32"}])
def test_two_layers_learn_select_and_save(options, tmp_path):
    images, labels = digits(1797)
    images = images.repeat(2, 1).repeat(2, 2)
    model = mien.ImageClassifier(mien.ImageCoder(30, layers=2, random_state=0, **options)).fit(
        images[:800], labels[:800]
    )
    model.save(tmp_path / "model.mien")
    assert model.score(images[800:], labels[800:]) > 0.85
    np.testing.assert_array_equal(mien.load(tmp_path / "model.mien").predict_proba(images), model.predict_proba(images))


def test_features_kept_as_bytes_give_the_same_classifier(monkeypatch):
    images, labels = digits()
    model = mien.ImageClassifier(mien.ImageCoder(20, patch_size=4, random_state=0))
    in_floats = model.fit(images, labels).predict_proba(images)
    monkeypatch.setattr(image_classifier, "MOST_FLOATS", 0)
    assert 0 < np.abs(model.fit(images, labels).predict_proba(images) - in_floats).mean() < 0.003


@pytest.mark.parametrize("layers", [1, 2])
def test_the_path_for_gpus_gives_the_same_features_on_the_cpu(layers):
    images = digits(200)[0].repeat(2, 1).repeat(2, 2)
    coder = mien.ImageCoder(12, random_state=0, layers=layers, device="cpu:0").fit(images)
    plain = coder.transform(images)
    assert np.abs(coder.set_params(device="cpu").transform(images) - plain).mean() < 0.01
