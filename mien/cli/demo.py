from pathlib import Path

import mien
from mien.cli.common import save_picture, say
from mien.cli.fit import fit
from mien.cli.sample import sample
from mien.errors import InputError


def demo(*, out: Path = Path("mien-demo"), max_steps: int = 700) -> None:
    """Simulate three styles of walking, learn them and walk a curved path in all three. Then classify digits.

    Example: mien demo

    Args:
        out: The folder for the results.
        max_steps: The most training steps.
    """
    import numpy as np
    import pandas as pd
    from sklearn.datasets import load_digits

    from mien.io.tables import write_table

    clips, model = out / "clips", out / "walks.mien"
    try:
        clips.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from error
    walks = mien.walking_figures()
    for name, frames in zip(walks.ids, walks):
        mien.write_sequence(clips / f"{name}.bvh", frames, walks)
    write_table(
        clips / "labels.csv", pd.DataFrame({"file": [f"{name}.bvh" for name in walks.ids], "style": walks.labels})
    )
    say(f"$ mien fit {clips} --out {model} --max-steps {max_steps}")
    fit(clips, out=model, max_steps=max_steps)
    # An S-shaped path, as long as one of these walks.
    length = np.mean([np.hypot(*clip[:, [0, 2]].T).sum() for clip in walks])
    heading, route = np.sin(np.linspace(0, 2 * np.pi, 60)) * np.pi / 2, out / "route.csv"
    write_table(route, (pd.DataFrame({"x": np.sin(heading), "z": np.cos(heading)}).cumsum() * length / 60).round(3))
    for name in ("walk.bvh", "walk.glb", "walk.gif"):
        say(f"$ mien sample {model} --style stroll --style march@4 --style sneak@8 --path {route} --out {out / name}")
        sample(model, out=out / name, style=["stroll", "march@4", "sneak@8"], path=route, seed=0)
    digits = load_digits()
    images, labels = digits.images / 16, digits.target
    classifier = mien.ImageClassifier(mien.ImageCoder(100, patch_size=4, random_state=0)).fit(
        images[:1300], labels[:1300]
    )
    save_picture(out / "atoms.png", mien.plots.atoms, classifier.coder_)
    print(
        f"wrote {out / 'atoms.png'}: "
        f"these atoms get {classifier.score(images[1300:], labels[1300:]):.1%} of unseen digits right"
    )
    print(f"Open {out / 'walk.gif'} to watch, or {out / 'walk.glb'} in Blender.")
