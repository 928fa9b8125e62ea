"""Pretrained networks beside the codes and the forecasts. They are downloaded by name; run it on one thread."""

import numpy as np
import panels
import torch
from chronos import BaseChronosPipeline
from datasets import command, show, timed
from images import load
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel

import mien
from mien.cli.codes.data import TWO_LAYER_ATOMS

# What both networks expect of pixels.
MEAN, DEVIATION, SIZE = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225]), 224


@torch.no_grad()
def features(network, images):
    pixels = ((torch.tensor(images) / 255 - MEAN) / DEVIATION).movedim(3, 1)
    batches = (torch.nn.functional.interpolate(part, SIZE, mode="bicubic") for part in pixels.split(25))
    return torch.cat([network(part).pooler_output.flatten(1) for part in batches]).numpy()


def few_images(folder):
    """The first 500 training images of CIFAR-10, and the first 500 test images."""
    training, test = (part[:500] for part in load(folder))
    model = mien.ImageClassifier(mien.ImageCoder(TWO_LAYER_ATOMS, grid=3, layers=2, random_state=0)).fit(training)
    accuracy, seconds = timed(lambda: model.score(test))
    show("two layers", accuracy=accuracy, images_a_second=500 / seconds)
    for name in ("microsoft/resnet-18", "facebook/dinov2-small"):
        network = AutoModel.from_pretrained(name).eval()
        head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        head.fit(features(network, training.images), training.labels)
        found, seconds = timed(lambda network=network: features(network, test.images))
        show(name, accuracy=head.score(found, test.labels), images_a_second=500 / seconds)


def tourism(folder):
    """Chronos-2 may have seen these series in training."""
    table, is_training = panels.table_of(folder, "tourism_monthly")
    pasts, truth = (
        [own.to_numpy("f4") for _, own in table[rows].groupby("id", sort=False)["y"]]
        for rows in (is_training, ~is_training)
    )
    network = BaseChronosPipeline.from_pretrained("amazon/chronos-2")
    (found, _), seconds = timed(lambda: network.predict_quantiles(pasts, len(truth[0]), quantile_levels=[0.5]))
    errors = [np.abs(guess.numpy().ravel() - own).mean() for guess, own in zip(found, truth)]
    scales = [np.abs(past[12:] - past[:-12]).mean() for past in pasts]
    show("Chronos-2", mase=np.mean(np.divide(errors, scales)), seconds=seconds)


if __name__ == "__main__":
    command([few_images, tourism])
