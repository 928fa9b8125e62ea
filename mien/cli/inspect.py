from collections import Counter
from pathlib import Path

from mien.cli.common import Reading, read


def inspect(data: Path, /, *, reading: Reading | None = None) -> None:
    """Show what was understood of a file or folder: sequences, channels, labels and gaps."""
    import numpy as np

    from mien.data.schema import Schema
    from mien.data.sequences import blocks

    sequences = read(data, reading)
    schema, lengths, layout = Schema.of(sequences, "auto"), sequences.lengths, sequences.layout
    frames: Counter = Counter()
    for labels, length in zip(sequences.labels, lengths):
        frames.update(labels if isinstance(labels, np.ndarray) else {labels: int(length)})
    gaps = sum(int(np.isnan(block).sum()) for array in sequences for _, block in blocks(array))
    rate = f", {layout.frame_rate:g} frames a second" if layout.frame_rate else ""
    print(f"kind       {layout.kind}, {schema.emission} values{rate}")
    print(f"sequences  {len(sequences):,}: {_some(sequences.ids)}")
    print(f"frames     {lengths.sum():,}, from {lengths.min():,} to {lengths.max():,} a sequence")
    print(f"channels   {sequences.n_channels:,}, {(~schema.active).sum()} of them constant: {_some(schema.columns)}")
    if layout.covariates:
        print(f"covariates {_some(list(layout.covariates))}")
    print(
        f"labels     {len(schema.classes)}: "
        f"{_some([f'{label} ({frames[label]:,} frames)' for label in schema.classes], 20)}"
    )
    print(f"unlabelled {frames[None]:,} frames")
    print(f"gaps       {gaps:,} cells ({gaps / lengths.sum() / sequences.n_channels:.1%})")


def _some(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most] + ["..."] * (len(names) > most)) or "none"
