import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_digits

from coding import gp, nystrom, selection
from coding.encoder import Codebook
from mien.diagnostics import gp_to_arviz
from mien.diagnostics.predictive import calibration_error

POINTS = np.random.default_rng(0).standard_normal((50, 4))


def test_it_is_exact_at_full_rank_although_indefinite():
    exact = nystrom.code_matrix(POINTS, POINTS)
    assert np.linalg.eigvalsh(exact).min() < -0.1
    np.testing.assert_allclose(nystrom.approximate(exact, exact), exact, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_duplicate_landmarks_change_nothing(dtype):
    exact = nystrom.code_matrix(POINTS, POINTS).astype(dtype)
    once, twice = (
        nystrom.approximate(exact[:, picks], exact[np.ix_(picks, picks)]) for picks in (np.r_[:10], np.r_[:10, :4])
    )
    np.testing.assert_allclose(once, twice, atol=1e-3)


@given(st.integers(1, 49))
def test_the_metric_gives_the_kernel_and_the_bound_holds(count):
    columns = nystrom.code_matrix(POINTS, POINTS[:count])
    rough = nystrom.approximate(columns, columns[:count])
    np.testing.assert_allclose(
        columns @ nystrom.metric(columns, columns[:count]) @ columns.T, rough @ rough.T, rtol=1e-5, atol=1e-4
    )
    errors = nystrom.errors(POINTS, POINTS[:count])
    assert 0 < errors.kernel <= errors.bound


def test_the_best_rank_is_the_best_of_all():
    exact = nystrom.code_matrix(POINTS, POINTS)
    gaps = [np.linalg.norm(exact - nystrom.approximate(exact[:, :25], exact[:25, :25], rank)) for rank in range(26)]
    assert nystrom.best_rank(POINTS, POINTS[:25]) == np.argmin(gaps) < 25


def test_extrapolation_gives_the_papers_line():
    assert nystrom.extrapolate([100, 200, 500], [68.5, 71.6, 75.5], 6000) == pytest.approx(82.0, abs=0.05)


@pytest.mark.parametrize("supervised", [False, True])
def test_greedy_selection_equals_trying_every_atom(supervised):
    rng = np.random.default_rng(1)
    outputs = rng.standard_normal((200, 16)) @ rng.standard_normal((16, 16))
    covariance = np.corrcoef(outputs.T)
    targets, chosen = rng.standard_normal((16, 3)) if supervised else covariance, []

    def explained(atoms):
        codes = np.r_[atoms, np.add(atoms, 8)]
        return np.trace(
            targets[codes].T
            @ np.linalg.solve(covariance[np.ix_(codes, codes)] + 0.02 * np.eye(len(codes)), targets[codes])
        )

    for _ in range(4):
        chosen.append(max(set(range(8)) - set(chosen), key=lambda atom: explained([*chosen, atom])))
    assert selection.greedy(covariance, 8, 4, targets if supervised else None, 0.02).tolist() == chosen


@pytest.mark.parametrize("n_kept", [1, 5, 7, 19])
def test_affinity_propagation_returns_the_size_asked(n_kept):
    rng = np.random.default_rng(0)
    outputs = np.repeat(rng.standard_normal((300, 5)), 4, 1) + 0.2 * rng.standard_normal((300, 20))
    kept = selection.by_affinity(np.corrcoef(outputs.T), n_kept)
    assert len(set(kept)) == n_kept and len(set(kept // 4)) == min(n_kept, 5)


def test_the_oracle_keeps_the_top_of_the_spectrum():
    pooled = np.random.default_rng(0).standard_normal((400, 1, 6)) @ np.random.default_rng(1).standard_normal((6, 6))
    moments = selection.Moments.of((part, np.ones((len(part), 1))) for part in np.split(pooled, 4))
    np.testing.assert_allclose(
        (pooled[:, 0] @ selection.oracle(moments, 2)).var(0), np.linalg.eigvalsh(np.corrcoef(pooled[:, 0].T))[:-3:-1]
    )


def test_the_gps_trace_term_equals_the_direct_error():
    filters, before = np.random.default_rng(1).standard_normal((4, 30)), POINTS.copy()
    book, codes = Codebook(filters, np.zeros(30), 0.25, False), np.maximum(POINTS @ filters - 0.25, 0)
    kernel = codes @ codes.T / 30
    direct = np.trace(kernel - nystrom.approximate(kernel[:, :8], kernel[:8, :8])) / np.trace(kernel)
    assert gp.nystrom_error(POINTS, POINTS[:8], book) == pytest.approx(direct, rel=1e-5)
    np.testing.assert_allclose(gp.spectrum(POINTS, book), np.linalg.eigvalsh(kernel)[::-1], atol=1e-9)
    np.testing.assert_array_equal(POINTS, before)


def test_the_evidence_is_the_best_gaussian_marginal():
    labels = POINTS[:, 0] > 0
    targets, kernel = labels - labels.mean(), POINTS @ POINTS.T / 4
    grid = [(a, b) for a in np.geomspace(0.03, 1, 15) for b in np.geomspace(0.03, 0.3, 15)]
    best = max(2 * stats.multivariate_normal(cov=a * kernel + b * np.eye(50)).logpdf(targets) / 50 for a, b in grid)
    assert best <= gp.evidence(POINTS, labels) + 1e-9 < best + 0.01


def test_gp_classifiers_are_calibrated_and_independent():
    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    rows, labels = (rows[order] - rows.mean(0)) / 16, labels[order]
    model = gp.GPClassifier(n_landmarks=48, n_steps=100).fit(rows[:1000], labels[:1000])
    chances = model.predict_proba(rows[1000:])
    assert (chances.argmax(1) == labels[1000:]).mean() > 0.9 and calibration_error(chances, labels[1000:]) < 0.05
    gp.GPClassifier(n_landmarks=5, n_steps=2).fit(POINTS, POINTS[:, 0] > 0)
    np.testing.assert_array_equal(model.predict_proba(rows[1000:]), chances)
    assert gp_to_arviz(model, rows[:7], 20).posterior["logit"].sizes == {"chain": 1, "draw": 20, "row": 7, "class": 10}
