"""The sequence papers' experiments, by their own method. docs/papers.md sets the figures beside the published ones.

In the environment, STEPS sets the training steps, SEEDS how many are run, DEPTHS the numbers of layers (1,2), and
SHARES the labelled shares (0.25,0.5).
"""

import os

import numpy as np
from datasets import command, mocap10, show, stacked, weather
from matplotlib.figure import Figure
from prediction import errors, precisions
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import mien
from mien.motion.cleaning import without_still_ends

STEPS, SEEDS = int(os.environ.get("STEPS", 4000)), range(int(os.environ.get("SEEDS", 5)))
DEPTHS = [int(own) for own in os.environ.get("DEPTHS", "1,2").split(",")]
SHARES = [float(own) for own in os.environ.get("SHARES", "").split(",") if own] or np.linspace(0.25, 0.75, 9)


def model(name, order, depth=1, seed=0, n_hidden=100, **arguments):
    make = getattr(mien.papers, name)
    return make((n_hidden,) * depth, order, max_steps=STEPS, random_state=seed, progress=False, **arguments)


def table_1(folder):
    """The supplement's prediction error on each style's last tenth."""
    styles = mocap10(folder)
    sequences, starts = list(styles.values()), [int(0.9 * len(array)) for array in styles.values()]
    for depth in DEPTHS:
        fitted = model("fctsbn", 8, depth).fit([own[:start] for own, start in zip(sequences, starts)], list(styles))
        found = errors(fitted.predict_next(sequences, list(styles)), sequences, starts)
        show(f"{depth} layer(s)", mean=found.mean(), **dict(zip(styles, found)))


def table_2(folder):
    """The supplement's accuracy on windows of seven frames, with a leading share of each style labelled."""
    styles = mocap10(folder)

    def windows(first, stop):
        starts = range(first, stop - 6)
        found = np.array([array[start : start + 7] for array in styles.values() for start in starts])
        return found, np.repeat(list(styles), len(starts))

    test, truth = windows(292, 392)
    for share in SHARES:
        count = int(292 * share)
        clips = [array[start : min(start + 30, 292)] for array in styles.values() for start in range(count, 292, 30)]
        sequences, labels = [array[:count] for array in styles.values()] + clips, [*styles, *[None] * len(clips)]
        known, names = windows(0, count)
        for name, peer in (("10-NN", KNeighborsClassifier(10)), ("softmax", LogisticRegression(max_iter=500))):
            right = peer.fit(known.reshape(len(known), -1), names).score(test.reshape(len(test), -1), truth)
            show(f"share {share}, {name}", accuracy=right)
        for depth in DEPTHS:
            found = [np.mean(model("fctsbn", 6, depth, s).fit(sequences, labels).predict(test) == truth) for s in SEEDS]
            show(f"share {share}, {depth} layer(s)", accuracy=np.mean(found), deviation=np.std(found))


def transitions(folder):
    """A walk that turns into a run, from the hidden Markov model alone. It writes transitions.png."""
    clips = without_still_ends(mien.read_sequences(folder / "mocap2"))
    fitted = model("hmsbn", 6).fit(clips)
    frames = fitted.sample(240, [(0, "walk"), (100, "run")], random_state=0, temperature=0, plant=False)
    figure, widest = Figure((9, 3), layout="constrained"), np.argsort(-frames.std(0))[:3]
    ax = figure.add_subplot(
        xlabel="frame; the label turns from walk to run from 100 on", title="Data: mocap.cs.cmu.edu"
    )
    ax.plot(frames[:, widest], label=[clips.columns[channel] for channel in widest])
    ax.legend(frameon=False, fontsize=7)
    figure.savefig("transitions.png", dpi=90)


def places(folder):
    """The weather of 2002, with each place as a label."""
    values, labels = weather(folder)[0], list(range(25))
    for depth in DEPTHS:
        found = model("fctsbn", 6, depth).fit(values[:, :144], labels).predict_next(values, labels)
        show(f"{depth} layer(s)", error=errors(found, values, [144] * 25).mean())


def chorales(folder):
    training, test = (stacked(folder / "music" / "jsb_chorales.npz", split) for split in ("train", "test"))
    fitted = model("tsbn", 1).fit(training)
    by_filter = fitted.score_samples(test, bound="filter").sum() / sum(map(len, test))
    show("nats a frame", elbo=fitted.score(test), filter=by_filter)


def addresses(folder):
    precisions(folder, lambda training: model("hmsbn", 1, n_hidden=25, emission="count").fit([training]))


def balls(_):
    training, test = mien.bouncing_balls(4000, random_state=0), mien.bouncing_balls(200, random_state=1)
    found = model("tsbn", 4, emission="bernoulli").fit(training).predict_next(test)
    show("order 4", error=errors(found, test, [1] * len(test)).mean())


if __name__ == "__main__":
    command([table_1, table_2, transitions, places, chorales, addresses, balls])
