from pathlib import Path

from mien.cli import common
from mien.cli.codes.data import CodeData, Split, classifier, code_sources, read_for
from mien.cli.common import TABLES, Device, Force, Model, Reading
from mien.errors import InputError


def label(
    model: Model,
    data: CodeData,
    /,
    *,
    out: Path,
    force: Force = False,
    split: Split = "test",
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Label images, series or clips, or cut speech into labelled segments.

    Example: mien codes label photos.mien new_photos --out labels.csv

    Args:
        out: A table with id, label and probability, and for segments start and end. Or a TextGrid, with a
            tier for each file.
    """
    import pandas as pd

    from mien.io.alignments import runs, write_textgrid

    common.check_output(out, (*TABLES, ".textgrid"), model, *code_sources(data, reading))
    fitted = classifier(model, device)
    as_grid = out.suffix.lower() == ".textgrid"
    if as_grid and not getattr(fitted, "per_frame_", False):
        raise InputError(f"{out}: a TextGrid needs a model of frame labels; write a table instead")
    items = read_for(fitted, data, reading, split, labelled=False)
    chances = fitted.predict_proba(items)
    if not isinstance(chances, list):
        table = pd.DataFrame({"id": items.ids, "label": fitted.classes_[chances.argmax(1)]})
        common.save_table(out, table.assign(probability=chances.max(1).round(4)), force)
    else:
        segments = {name: runs(fitted.classes_[clip.argmax(1)]) for name, clip in zip(items.ids, chances)}
        if as_grid:
            write_textgrid(out, {name: [segment for _, segment in clip] for name, clip in segments.items()})
        else:
            rows = [
                (name, *segment, clip[frames].max(1).mean().round(4))
                for name, clip in zip(items.ids, chances)
                for frames, segment in segments[name]
            ]
            common.save_table(out, pd.DataFrame(rows, columns=["id", "start", "end", "label", "probability"]), force)
    print(f"wrote {out}, from {items!r}")
