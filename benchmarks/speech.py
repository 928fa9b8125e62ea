"""Frame and clip accuracy of speech codes, and training on millions of frames."""

import resource
from dataclasses import replace

import numpy as np
import torch
from datasets import command, show, timed

import mien
from coding import nystrom
from coding.streaming import fit_streaming
from mien.estimators.codes.labels import class_indices


def load(folder):
    return [mien.read_speech(folder / "librispeech" / split) for split in ("train", "test")]


def linear_accuracy(model, training, test):
    """A softmax on the 429 values that the coder of `model` reads."""
    inputs, test_inputs = (contexts[np.arange(len(contexts))] for contexts in map(model._contexts, (training, test)))
    inputs, test_inputs = ((rows - inputs.mean(0)) / inputs.std(0) for rows in (inputs, test_inputs))
    classes, labels = class_indices(np.concatenate(training.labels), len(inputs))
    options = {"penalty": 1e-4, "n_passes": 20, "rng": np.random.default_rng(0), "softmax": True}
    linear = fit_streaming(lambda rows: torch.from_numpy(inputs[rows]), labels, len(classes), labels < 0, **options)
    truth = np.concatenate(test.labels)
    return (classes[(test_inputs @ linear.weights + linear.bias).argmax(1)] == truth)[np.not_equal(truth, None)].mean()


def frames(folder):
    training, test = load(folder)
    for per_speaker in (True, False):
        model, seconds = timed(
            lambda flag=per_speaker: mien.SpeechClassifier(per_speaker=flag, random_state=0).fit(training)
        )
        show(
            f"1600 atoms, per speaker {per_speaker}",
            accuracy=model.score(test),
            linear=linear_accuracy(model, training, test),
            seconds=seconds,
        )


def precision(folder):
    training, held_out = (mien.read_speech(folder / "librispeech" / split) for split in ("train", "dev"))
    for name in ("float32", "auto"):
        model = mien.SpeechClassifier(random_state=0, precision=name)
        seconds = timed(lambda m=model: m.fit(training))[1]
        show(name, dev_accuracy=model.score(held_out), seconds=seconds)


def curve(folder):
    (training, test), sizes = load(folder), (100, 200, 400, 800, 1600, 3200, 6400)
    found = []
    for size in sizes:
        found.append(mien.SpeechClassifier(size, random_state=0).fit(training).score(test))
        show(
            f"{size} atoms",
            accuracy=found[-1],
            extrapolated=float(nystrom.extrapolate(sizes[:3], found[:3], size)) if len(found) > 3 else "",
        )


def digits(folder):
    clips = mien.read_speech(folder / "fsdd")
    clips = replace(clips, labels=[name[0] for name in clips.ids])
    is_test = np.array([int(name.split(".")[0].split("_")[2]) < 5 for name in clips.ids])
    model, seconds = timed(lambda: mien.SpeechClassifier(random_state=0).fit(clips[~is_test]))
    show("1600 atoms", accuracy=model.score(clips[is_test]), seconds=seconds)


def millions(folder):
    training = load(folder)[0]
    for repeats in (6, 60):
        data = training[np.tile(np.arange(len(training.ids)), repeats)]
        data = replace(
            data, frames=[clip.copy() for clip in data.frames], labels=[labels.copy() for labels in data.labels]
        )
        _, seconds = timed(lambda data=data: mien.SpeechClassifier(n_passes=1, random_state=0).fit(data))
        show(repr(data), seconds=seconds, peak_gb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9)


if __name__ == "__main__":
    command([frames, precision, curve, digits, millions])
