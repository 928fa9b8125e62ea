from json import dumps

from mien.cli.codes.data import CodeData, Split, classifier, read_for
from mien.cli.common import Device, Model, Reading


def score(
    model: Model,
    data: CodeData,
    /,
    *,
    json: bool = False,
    reading: Reading | None = None,
    split: Split = "test",
    device: Device = "cpu",
) -> None:
    """Print the accuracy on labelled images, series, clips or frames.

    Example: mien codes score photos.mien new_photos

    Args:
        json: Print JSON with the key accuracy, from 0 to 1.
    """
    fitted = classifier(model, device)
    items = read_for(fitted, data, reading, split)
    accuracy = fitted.score(items)
    print(dumps({"accuracy": accuracy}) if json else f"accuracy {accuracy:.2%} on {items!r}")
