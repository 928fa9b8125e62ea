"""Accuracy of image codes on CIFAR-10 and STL-10, and the error of the kernel."""

import resource

import numpy as np
from datasets import command, show, timed

import mien
from coding import nystrom, selection
from mien.cli.codes.data import TWO_LAYER_ATOMS


def load(folder, name="cifar10"):
    return [mien.read_images(folder / name / f"{split}.npz") for split in ("train", "test")]


def measure(name, data, flips=False, **options):
    model = mien.ImageClassifier(mien.ImageCoder(random_state=0, **options), flips=flips)
    _, seconds = timed(lambda: model.fit(data[0]))
    accuracy, more = timed(lambda: model.score(data[1]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9
    show(
        name,
        accuracy=accuracy,
        fit_seconds=seconds,
        score_seconds=more,
        penalty=model.svm_.penalty_,
        peak_gb=peak,
    )
    return accuracy


def plain(folder):
    """The paper's pipeline: boxes, and no root after pooling."""
    data = load(folder)
    found = {
        size: measure(f"{size} atoms", data, n_atoms=size, power=1, pooling="average")
        for size in (100, 200, 400, 800, 1600)
    }
    show(
        "1600 atoms, from 100, 200 and 400",
        extrapolated=float(nystrom.extrapolate(list(found)[:3], list(found.values())[:3], 1600)),
    )


def kept(folder):
    data = load(folder)
    for size in (200, 400):
        measure(f"{size} kept from 1600", data, n_atoms=size, pool_from=1600)


def affinity(folder):
    options = {"two_sided": False, "selection": "affinity", "dictionary": "kmeans", "power": 1, "pooling": "average"}
    data = load(folder)
    for name, more in (
        ("plain", {}),
        ("kept from 1600", {"pool_from": 1600}),
        ("and rescaled", {"pool_from": 1600, "metric": True}),
    ):
        measure(f"200 one-sided, {name}", data, n_atoms=200, **options, **more)


def metric(folder):
    """The codes as they are, and multiplied by the square root of the Nystrom metric."""
    data = load(folder)
    for dictionary in ("random", "omp"):
        for is_used in (False, True):
            measure(
                f"200 {dictionary} atoms, metric {is_used}", data, n_atoms=200, dictionary=dictionary, metric=is_used
            )


def ways_to_select(folder):
    """100 atoms from 400, on training images alone: 20,000 to learn and 10,000 to check."""
    data = load(folder)[0][:30_000]
    labels = np.array(data.labels)
    pooled = mien.ImageCoder(400, random_state=0).fit(data.images[:20_000]).transform(data).reshape(len(labels), 4, 800)
    moments = selection.Moments.of([(pooled[:20_000], (labels[:20_000, None] == np.unique(labels)).astype(np.float32))])
    choices = {method: selection.select(moments, 400, 100, method) for method in selection.METHODS} | {
        "first 100": np.arange(100)
    }
    features = {name: pooled[..., np.r_[atoms, atoms + 400]] for name, atoms in choices.items()}
    for name, cells in (features | {"SVD oracle": pooled @ selection.oracle(moments, 200).astype(np.float32)}).items():
        rows = cells.reshape(len(labels), -1)
        show(name, accuracy=mien.LinearSVM().fit(rows[:20_000], labels[:20_000]).score(rows[20_000:], labels[20_000:]))


def best(folder):
    """What `mien codes fit --layers 2 --flips` fits."""
    measure("two layers, flips", load(folder), flips=True, n_atoms=TWO_LAYER_ATOMS, grid=3, layers=2)


def largest(folder):
    measure("two layers, flips, 6144 atoms", load(folder), flips=True, n_atoms=6144, grid=3, layers=2)


def quick(folder):
    measure("600 atoms on a 3 by 3 grid, flips", load(folder), flips=True, n_atoms=600, grid=3)


def precision(folder):
    data = load(folder)
    for name in ("auto", "float32"):
        measure(f"1600 atoms, {name}", data, n_atoms=1600, precision=name)


def few_images(folder):
    """Three draws of 500 training images, and STL-10's 5,000."""
    recipes = {
        "boxes": {"pooling": "average"},
        "defaults": {},
        "two layers": {"n_atoms": TWO_LAYER_ATOMS, "grid": 3, "layers": 2},
    }
    training, test = load(folder)
    for name, options in recipes.items():
        model = mien.ImageClassifier(mien.ImageCoder(random_state=0, **options))
        scores = [model.fit(training[at : at + 500]).score(test[:2000]) for at in (0, 500, 1000)]
        show(f"500 images, {name}", accuracy=np.mean(scores))
        measure(f"STL-10, {name}", load(folder, "stl10"), **options)


def kernel(folder):
    images, sizes = load(folder)[0].images[:5000], np.array([25, 50, 100, 200, 400, 800])
    for dictionary in ("omp", "random"):
        coders = [mien.ImageCoder(int(size), dictionary=dictionary, random_state=0).fit(images) for size in sizes]
        found = [mien.diagnostics.kernel_error(coder, images) for coder in coders]
        for size, coder, errors in zip(sizes, coders, found):
            diagonal = nystrom.diagonal_share(mien.diagnostics.nystrom_metric(coder, images))
            show(
                f"{dictionary} {size}",
                **errors._asdict(),
                line=found[0].kernel * (size / sizes[0]) ** -0.25,
                diagonal_share=diagonal,
            )


if __name__ == "__main__":
    command([plain, kept, affinity, metric, ways_to_select, best, largest, quick, precision, few_images, kernel])
