"""One-step prediction and likelihood: motion, weather, music, word counts and bouncing balls."""

import numpy as np
from datasets import command, mocap10, show, stacked, timed, weather
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

import mien
from mien.linear.smoothing import history_of
from mien.motion.cleaning import without_still_ends

PAPER = {"order": 1, "autoregressive": True, "coupled": False}


def fitted(sequences, labels=None, covariates=None, validation=None, seed=0, **options):
    model = mien.SequenceModel(random_state=seed, progress=False, **options)
    return timed(lambda: model.fit(sequences, labels, covariates, validation))


def errors(predictions, sequences, starts):
    return np.array(
        [((guess - array)[start:] ** 2).sum(1).mean() for guess, array, start in zip(predictions, sequences, starts)]
    )


def baselines(training, sequences, starts):
    """The last frame, and the ridge autoregression that is best on the test frames themselves."""
    best = np.inf
    for order in (1, 2, 3, 4, 6, 8, 12):
        inputs = np.concatenate([history_of(array, order)[1:] for array in training])
        for penalty in 10.0 ** np.arange(-2, 4):
            ridge = Ridge(penalty).fit(inputs, np.concatenate([array[1:] for array in training]))
            best = min(
                best, errors([ridge.predict(history_of(array, order)) for array in sequences], sequences, starts).mean()
            )
    return {
        "last_frame": errors([np.roll(array, 1, 0) for array in sequences], sequences, starts).mean(),
        "best_ridge": best,
    }


def mit(folder):
    training, test = (stacked(folder / "mocap_mit" / "mit_mocap.npz", split) for split in ("train", "test"))
    starts = [1] * len(test)
    show("baselines", **baselines(training, test, starts))
    for name, options in (("paper's model", PAPER), ("defaults", {}), ("max_steps=0", {"max_steps": 0})):
        model, seconds = fitted(training, **options)
        show(name, error=errors(model.predict_next(test), test, starts).mean(), seconds=seconds)


def ten_styles(folder):
    styles = mocap10(folder)
    sequences, starts = list(styles.values()), [int(0.9 * len(array)) for array in styles.values()]
    training = [array[:start] for array, start in zip(sequences, starts)]
    show("baselines", **baselines(training, sequences, starts))
    model, seconds = fitted(training, list(styles))
    found = errors(model.predict_next(sequences, list(styles)), sequences, starts)
    show("defaults", error=found.mean(), seconds=seconds, **dict(zip(styles, found)))


def parts(folder):
    """What each part of the papers' model buys, at order 1."""
    styles, clips = mocap10(folder), without_still_ends(mien.read_sequences(folder / "mocap2"))
    frames = np.concatenate(clips.arrays)
    varies = frames.std(0) > 1e-4
    walks = [(array - frames.mean(0))[:, varies] / frames.std(0)[varies] for array in clips]
    starts = [int(0.9 * len(array)) for array in styles.values()]
    sets = {
        "mocap2": (
            [a for i, a in enumerate(walks) if i % 6],
            [y for i, y in enumerate(clips.labels) if i % 6],
            walks[::6],
            clips.labels[::6],
            [1] * 4,
        ),
        "mocap10": (
            [array[:start] for array, start in zip(styles.values(), starts)],
            list(styles),
            list(styles.values()),
            list(styles),
            starts,
        ),
    }
    for name, (training, labels, test, test_labels, starts) in sets.items():
        show(f"{name} baselines", **baselines(training, test, starts))
        for variant, options in (
            ("TSBN", {}),
            ("CTSBN", {"n_factors": None}),
            ("FCTSBN", {}),
            ("deep FCTSBN", {"n_hidden": (100, 100)}),
        ):
            model, seconds = fitted(training, None if variant == "TSBN" else labels, **PAPER, **options)
            show(
                f"{name} {variant}",
                error=errors(model.predict_next(test, test_labels), test, starts).mean(),
                seconds=seconds,
            )


def places(folder):
    values, coordinates = weather(folder)
    training, starts = values[:, :144], [144] * 25
    show("baselines", **baselines(training, values, starts))
    grid = np.hstack([np.repeat(np.eye(5), 5, 0), np.tile(np.eye(5), (5, 1))])
    for name, labels, covariates in (
        ("none", None, None),
        ("2d", None, coordinates),
        ("10d", None, grid),
        ("25d", list(range(25)), None),
    ):
        rows = []
        for seed in range(3 if labels else 1):
            model, seconds = fitted(training, labels, covariates, seed=seed)
            low, high = np.percentile(model.forecast(training, 12, labels, 400, covariates=covariates), [5, 95], axis=1)
            covered = ((low <= values[:, 144:]) & (values[:, 144:] <= high)).mean()
            rows.append(
                (errors(model.predict_next(values, labels, covariates), values, starts).mean(), covered, seconds)
            )
        show(f"side information {name}", **dict(zip(("error", "coverage_of_90", "seconds"), np.mean(rows, 0))))


def _music(folder, name, **options):
    training, validation, test = (
        stacked(folder / "music" / f"{name}.npz", split) for split in ("train", "valid", "test")
    )
    model, seconds = fitted(training, validation=validation, **options)
    frames = np.concatenate(test)
    rates = (np.concatenate(training).sum(0) + 0.5) / (sum(map(len, training)) + 1)
    independent = np.log(np.where(frames > 0, rates, 1 - rates)).sum(1).mean()
    show(
        f"{name} {options or 'defaults'}",
        score=model.score(test),
        by_filter=model.score_samples(test, bound="filter").sum() / len(frames),
        units=model.plan_["n_hidden"],
        validation=model.score(validation),
        independent_notes=independent,
        seconds=seconds,
    )
    return model


def chorales(folder):
    _music(folder, "jsb_chorales", **PAPER, emission="bernoulli")


def gradients(folder):
    """The papers' model after 2,000 steps with each estimator."""
    for gradient in ("pathwise", "nvil"):
        _music(folder, "jsb_chorales", **PAPER, emission="bernoulli", max_steps=2000, gradient=gradient)


def keyboard(folder):
    model = _music(folder, "jsb_chorales")
    show("240 steps, a minute at four a second", seconds=timed(lambda: model.sample(240), 3)[1])


def hundred_units(folder):
    """What the hidden units add to the keyboard."""
    _music(folder, "jsb_chorales", n_hidden=100)


def heavy_tails(folder):
    """Three channels of an autoregression whose noise has 2.5 degrees of freedom."""
    values = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_t(2.5, (6000, 3)), axis=0)
    show(
        "nats a frame",
        **{
            name: fitted([values[:3000]], emission=name)[0].score([values[3000:]]) for name in ("gaussian", "student_t")
        },
    )


def music(folder):
    for name in ("nottingham", "piano_midi", "musedata"):
        _music(folder, name)


def addresses(folder):
    precisions(folder, lambda training: fitted([training], n_hidden=25, emission="count")[0])


def precisions(folder, fit):
    """Precision at 50: on a fifth of each year's words, held out, and on the unseen last year."""
    counts = np.load(folder / "sotu" / "counts.npz")["counts"].astype(int)
    training = np.random.default_rng(0).binomial(counts[:-1], 0.8)

    def precision(guess, truth):
        return len(set(np.argsort(-guess)[:50]) & set(np.argsort(-truth, kind="stable")[:50])) / 50

    model = fit(training)
    rebuilt = model.pair_.model.emission.location(
        model.pair_.model.side()[0], units=model.pair_.model.emission.tensor(model.transform([training])[0] - 0.5)
    ).numpy(force=True)
    following = model.predict_next([np.r_[training, 0 * training[:1]]])[0][-1]
    for name, years, last in (
        ("model", rebuilt, following),
        ("word frequency", [training.sum(0)] * len(training), training.sum(0)),
    ):
        show(
            name,
            mean_precision=np.mean(list(map(precision, years, counts[:-1] - training))),
            predictive_precision=precision(last, counts[-1]),
        )


def balls(folder):
    training, test = mien.bouncing_balls(4000, random_state=0), mien.bouncing_balls(200, random_state=1)
    model, seconds = fitted(training, emission="bernoulli", order=4)
    starts = [1] * len(test)
    show(
        "order 4",
        error=errors(model.predict_next(test), test, starts).mean(),
        last_frame=errors(np.roll(test, 1, 1), test, starts).mean(),
        seconds=seconds,
    )


if __name__ == "__main__":
    command(
        [
            mit,
            ten_styles,
            parts,
            places,
            chorales,
            gradients,
            keyboard,
            hundred_units,
            music,
            heavy_tails,
            addresses,
            balls,
        ]
    )
