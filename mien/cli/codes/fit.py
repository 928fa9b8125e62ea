from pathlib import Path
from typing import Any

import mien
from mien.cli import common
from mien.cli.codes.data import Layers, Precision, Split, code_sources, image_coder, read_any
from mien.cli.common import Device, Force, Reading, Seed
from mien.errors import InputError


def fit(
    data: Path,
    /,
    *,
    out: Path,
    force: Force = False,
    atoms: int | None = None,
    pool_from: int | None = None,
    seed: Seed = 0,
    reading: Reading | None = None,
    flips: bool = False,
    layers: Layers = 1,
    precision: Precision = "auto",
    grid: int | None = None,
    patch_size: int = 6,
    size: int | None = None,
    raw_speakers: bool = False,
    split: Split = "train",
    all_phones: bool = False,
    device: Device = "cpu",
) -> None:
    """Learn a dictionary and, if the data has labels, a classifier.

    Example: mien codes fit photos --flips --out photos.mien

    Args:
        data: Images, audio or series: a folder, a .npz, .ts or table file, CIFAR-10, STL-10, TIMIT or WSJ0.
        atoms: If left out, 200 for images, 1600 for speech, and 32 a view for series. Two layers have 2048,
            unless they are kept from a pool.
        pool_from: Learn this many atoms for images, and keep the best.
        flips: Treat an image and its mirror alike.
        grid: Pooling cells a side: 2, or 3 with two layers.
        size: Bring images to this many pixels a side.
        raw_speakers: Do not standardise each speaker's frames.
        out: The model file to write.
        patch_size: Pixels along a patch's side.
        all_phones: Keep TIMIT's 61 phones, which is 183 states, and do not fold them to 39.
    """
    from coding.team import Team
    from mien.io.speech import Speech
    from mien.training.processes import joined

    common.check_model_output(out, force, *code_sources(data, reading))
    items = read_any(data, reading, size, split, not all_phones)
    with joined(device) as own_device:
        options: dict[str, Any] = {"random_state": seed, "device": own_device, "progress": True, "precision": precision}
        if atoms is not None:
            options["n_atoms"] = atoms
        if not isinstance(items, mien.Images) and (pool_from or flips or (grid or 2, patch_size, layers) != (2, 6, 1)):
            raise InputError("--pool-from, --flips, --layers, --grid and --patch-size are for images")
        if isinstance(items, mien.Sequences) and precision != "auto":
            raise InputError("--precision is for images and speech")
        if isinstance(items, Speech):
            model: Any = mien.SpeechClassifier(per_speaker=False if raw_speakers else "auto", **options)
        elif raw_speakers:
            raise InputError("--raw-speakers is for speech")
        elif isinstance(items, mien.Sequences):
            model = mien.SeriesCoder(random_state=seed).set_params(**{} if atoms is None else {"n_atoms": atoms})
            model = mien.SeriesClassifier(model) if items.classes else model
        else:
            model = image_coder(layers, grid, pool_from).set_params(patch_size=patch_size, **options)
            if any(label is not None for label in items.labels):
                model = mien.ImageClassifier(model, flips=flips)
        model.fit(items)
        if Team.current().leads:
            model.save(out)
            print(f"wrote {out}, from {items!r}")
