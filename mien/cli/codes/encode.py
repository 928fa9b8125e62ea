from pathlib import Path

import mien
from mien.cli.codes.data import Split, code_sources, read_for
from mien.cli.common import Device, Model, check_output


def encode(model: Model, data: Path, /, *, out: Path, split: Split = "test", device: Device = "cpu") -> None:
    """Write features for a classifier of your own: a row for each image, clip or frame.

    Args:
        out: A .npy file, or a .npz file with the arrays features and ids. It may be larger than memory.
    """
    import numpy as np

    from coding.team import Team
    from mien.io.features import write_features
    from mien.training.processes import joined

    check_output(out, (".npy", ".npz"), model, *code_sources(data))
    with joined(device) as own_device:
        fitted, team = mien.load(model, own_device), Team.current()
        found = read_for(fitted, data, split=split, labelled=False)
        if isinstance(fitted, mien.SpeechClassifier):
            ids = np.repeat(found.ids, [len(frames) if fitted.per_frame_ else 1 for frames in found.frames])
            width, features = fitted.svm_.n_features_in_, fitted._encoder(found)
        else:
            coder = getattr(fitted, "coder_", fitted)
            ids, width, features = np.array(found.ids), coder.n_outputs, coder._encoder(found.images)
        write_features(out, ids, width, features, team)
        if team.leads:
            print(f"wrote {out}: {len(ids):,} rows of {width:,} features")
