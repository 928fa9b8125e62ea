from pathlib import Path

import mien
from mien.cli import common
from mien.cli.codes.data import CodeData, Layers, Split, code_sources, image_coder, read_any
from mien.cli.common import PICTURES, TABLES, Force, Reading, Seed
from mien.errors import InputError


def curve(
    data: CodeData,
    /,
    *,
    out: Path,
    force: Force = False,
    atoms: list[int] | None = None,
    seed: Seed = 0,
    layers: Layers = 1,
    reading: Reading | None = None,
    size: int | None = None,
    split: Split = "train",
) -> None:
    """Measure held-out accuracy at small dictionary sizes, and extrapolate to larger ones.

    Example: mien codes curve photos --out curve.png

    Args:
        out: A picture or a table.
        atoms: A size to measure. Repeat for several; 100, 200 and 400 if left out, or 4, 8 and 16 for series.
        size: Bring images to this many pixels a side.
    """

    common.check_output(out, (*PICTURES, *TABLES), *code_sources(data, reading))
    items = read_any(data, reading, size, split)
    sizes = atoms or ([4, 8, 16] if isinstance(items, mien.Sequences) else [100, 200, 400])
    if layers != 1 and not isinstance(items, mien.Images):
        raise InputError("--layers is for images")
    model = None if layers == 1 else mien.ImageClassifier(image_coder(layers).set_params(random_state=seed))
    larger = [max(sizes) * 2**k for k in (1, 2, 3)]
    table = mien.diagnostics.accuracy_curve(items, sizes, larger, model=model, random_state=seed)
    if out.suffix.lower() in TABLES:
        common.save_table(out, table.reset_index(), force)
    else:
        common.save_picture(out, mien.plots.curve, table)
    print(table.reset_index().to_string(index=False, na_rep="", float_format="{:.1%}".format))
