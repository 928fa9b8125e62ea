from pathlib import Path

import mien
from mien.cli.codes.data import CodeData, Split, code_sources, read_for
from mien.cli.common import Device, Model, Reading, check_output


def encode(
    model: Model,
    data: CodeData,
    /,
    *,
    out: Path,
    split: Split = "test",
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Write features for a classifier of your own: a row for each image, series, clip or frame.

    Example: mien codes encode photos.mien new_photos --out features.npz

    Args:
        out: A .npy file, or a .npz file with the arrays features and ids. It may be larger than memory.
    """
    import numpy as np

    from coding.team import Team
    from mien.io.features import write_features
    from mien.training.processes import joined

    check_output(out, (".npy", ".npz"), model, *code_sources(data, reading))
    with joined(device) as own_device:
        fitted = mien.load(model, own_device)
        team = Team.current()
        items = read_for(fitted, data, reading, split, labelled=False)
        if isinstance(fitted, mien.SpeechClassifier):
            ids = np.repeat(items.ids, [len(frames) if fitted.per_frame_ else 1 for frames in items.frames])
            width = fitted.svm_.n_features_in_
            features = fitted.encoder(items)
        else:
            coder = getattr(fitted, "coder_", fitted)
            ids = np.array(items.ids)
            width = coder.n_outputs
            features = coder.encoder(items)
        write_features(out, ids, width, features, team)
        if team.leads:
            print(f"wrote {out}: {len(ids):,} rows of {width:,} features")
