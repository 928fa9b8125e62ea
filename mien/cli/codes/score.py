from json import dumps
from pathlib import Path

from mien.cli.codes.data import Split, classifier, read_for
from mien.cli.common import Device, Model


def score(
    model: Model,
    data: Path,
    /,
    *,
    json: bool = False,
    labels: Path | None = None,
    split: Split = "test",
    device: Device = "cpu",
) -> None:
    """Print the accuracy on labelled images, clips or frames.

    Args:
        json: Print JSON with the key accuracy, from 0 to 1.
    """
    fitted = classifier(model, device)
    found = read_for(fitted, data, labels, split)
    accuracy = fitted.score(found)
    print(dumps({"accuracy": accuracy}) if json else f"accuracy {accuracy:.2%} on {found!r}")
