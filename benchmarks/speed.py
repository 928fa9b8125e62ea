"""Speed as ratios to a peer in the same run. Run it on an idle machine."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import faiss
import numpy as np
import peers
import pyro
import spams
import torch
from datasets import command, show, timed
from sklearn.svm import LinearSVC

import mien
from coding.dictionary import assigned_sums
from coding.eight_bit import instructions, kernels
from coding.encoder import Codebook, code_rows
from coding.omp import omp
from coding.threads import in_threads
from guides import Pair
from mien.inference.nvil import NVIL
from ppl_models import Architecture, generate

RNG = np.random.default_rng(0)


def best(function, repeats=5):
    return timed(function, repeats + 1)[1]


def in_turns(functions, rounds):
    """Each function's shortest time. Taking turns keeps a change in the machine's speed out of their ratio."""
    return np.min([[timed(function)[1] for function in functions] for _ in range(rounds)], 0)


def training_step(folder):
    rolls, noise = RNG.random((20, 64, 88)) < 0.05, torch.rand(20, 64, 100)
    pair = Pair(Architecture(88, emission="bernoulli"))
    batch, objective = replace(pair.model.batch(rolls), noise=noise), NVIL(pair.guide.baseline)
    with pyro.validation_enabled(False):
        steps = [lambda: objective.loss_and_grads(pair.model, pair.guide, batch), lambda: peers.bare_torch(pair, batch)]
        ours, bare = in_turns(steps, 100)
        sites = best(lambda: peers.site_per_frame(pair, batch))
        show(
            "step", milliseconds=1e3 * ours, times_faster_than_site_per_frame=sites / ours, times_bare_torch=ours / bare
        )
        pair = Pair(Architecture(88, n_classes=10, emission="bernoulli"))
        objective = NVIL(pair.guide.baseline)
        batches = [replace(pair.model.batch(rolls, [label]), noise=noise) for label in (0, -1)]
        known, summed = (
            best(lambda b=b: objective.loss_and_grads(pair.model, pair.guide, pair.with_labels(b)), 15) for b in batches
        )
        show("ten classes summed", times_a_labelled_step=summed / known)


def sampling(folder):
    for name, options in (("order 1", {"order": 1}), ("motion", {"order": 6, "autoregression": "none"})):
        model = Pair(Architecture(69, n_classes=10, **options)).model
        side = model.side([0]).expand(1, 2000, -1)
        ours, plain = (
            best(lambda m=model, s=side, flag=flag: generate(m, s, compiled=flag), 2) for flag in (True, False)
        )
        show(name, frames_a_second=2000 / ours, times_faster_than_torch_loop=plain / ours)


def products(rows, inner, columns):
    """Float32 products by NumPy and by torch, and the operations in one."""
    left, right, out = (
        RNG.standard_normal(shape, np.float32) for shape in ((rows, inner), (inner, columns), (rows, columns))
    )
    tensors = [torch.from_numpy(array) for array in (left, right, out)]
    return [
        lambda: in_threads(lambda part: np.matmul(left[part], right, out=out[part]), rows, rows),
        lambda: torch.mm(tensors[0], tensors[1], out=tensors[2]),
    ], 2 * rows * inner * columns


def encoders(folder):
    """Whole `transform` calls as multiples of the quicker square float32 product, for each kernel of this processor."""
    images = mien.read_images(folder / "cifar10" / "test.npz").images[:1024]
    rows = RNG.standard_normal((4096, 429), np.float32)
    coder = mien.ImageCoder(1600, random_state=0, progress=False).fit(images)
    frames = Codebook(RNG.standard_normal((429, 1600), np.float32), np.zeros(1600, np.float32))
    square, work = products(2000, 2000, 2000)
    for name in (None, *instructions.available()):
        coder.set_params(precision="auto" if name else "float32")
        book = frames.for_rows(np.float32([np.zeros(429), np.ones(429)])) if name else frames
        with mock.patch.object(kernels, "best_kernel", return_value=name):
            seconds = in_turns([partial(coder.transform, images), partial(code_rows, rows, book), *square], 6)
        rates = 2 * 1600 * np.array([len(images) * 729 * 108, rows.size]) / seconds[:2]
        ratios = dict(zip(("images", "frames"), rates / (work / seconds[2:].min())))
        show(name or "float32", **ratios, images_a_second=len(images) / seconds[0])
    tensors = torch.tensor(images[:16]).float().movedim(3, 1).contiguous(), torch.randn(1600, 3, 6, 6)
    show("conv2d, relu and pool", a_second=16 / best(lambda: peers.convolution(*tensors, torch.zeros(1600))))


def pursuit(folder):
    rows = RNG.standard_normal((100_000, 108), np.float32)
    atoms = RNG.standard_normal((400, 108), np.float32)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    theirs = (
        best(lambda: faiss.Kmeans(108, 400, niter=10, spherical=True, max_points_per_centroid=10**6).train(rows), 1)
        / 10
    )
    show("OMP-1 iteration", times_faiss=best(lambda: assigned_sums(rows, atoms)) / theirs)
    theirs = best(lambda: spams.omp(rows[:20_000].T, atoms.T, L=10, numThreads=torch.get_num_threads()))
    show("OMP-10", times_spams=best(lambda: omp(rows[:20_000], atoms, 10)) / theirs)


def svm(folder):
    data, penalty = mien.read_images(folder / "cifar10" / "train.npz")[:10_000], 0.005
    rows, labels = mien.ImageCoder(100, random_state=0).fit_transform(data), np.array(data.labels)

    def objective(model):
        slack = 1 - np.where(labels[:, None] == model.classes_, 1, -1) * model.decision_function(rows)
        return float((slack.clip(0) ** 2).mean(0).sum() + penalty * (model.coef_**2).sum())

    ours, seconds = timed(lambda: mien.LinearSVM(penalty).fit(rows, labels))
    theirs, slow = timed(lambda: LinearSVC(C=1 / (2 * penalty * len(rows)), intercept_scaling=10).fit(rows, labels))
    show(
        "10,000 by 800",
        times_faster=slow / seconds,
        objective=f"{objective(ours):.5f}",
        liblinear_objective=f"{objective(theirs):.5f}",
    )


def commands(folder):
    show(
        "mien --help",
        seconds=best(
            lambda: subprocess.run([sys.executable, "-m", "mien", "--help"], capture_output=True, check=True), 3
        ),
    )
    with tempfile.TemporaryDirectory() as out:
        demo = [sys.executable, "-m", "mien", "demo", "--out", out]
        show("mien demo", seconds=timed(lambda: subprocess.run(demo, capture_output=True, check=True))[1])
    clips = mien.read_sequences(folder / "mocap10")
    model = mien.SequenceModel(max_steps=100, progress=False).fit(clips)
    with tempfile.TemporaryDirectory() as out:
        for name in ("walk.gif", "walk.mp4"):
            show(
                name,
                share_of_its_length=timed(
                    lambda n=name: mien.plots.animate(clips[0][:300], clips, size=480).save(Path(out) / n)
                )[1]
                / 10,
            )
        show("report", seconds=timed(lambda: mien.plots.report(model, clips, Path(out) / "report.html"))[1])


if __name__ == "__main__":
    command([training_step, sampling, encoders, pursuit, svm, commands])
