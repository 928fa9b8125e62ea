from pathlib import Path

import mien
from mien.cli.common import save_picture, say
from mien.cli.fit import fit
from mien.cli.join import join
from mien.cli.motion import Writing
from mien.cli.sample import sample
from mien.errors import InputError


def demo(*, out: Path = Path("mien-demo"), max_steps: int = 700) -> None:
    """Show each job: walk a path in three styles, join takes, forecast, label, find causes, and classify digits.

    Example: mien demo

    Args:
        out: The folder for the results.
        max_steps: The most training steps.
    """
    import numpy as np
    import pandas as pd
    from sklearn.datasets import load_digits

    from mien.io.tables import write_table

    clips = out / "clips"
    model = out / "walks.mien"
    try:
        clips.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from error
    walks = mien.walking_figures()
    for name, frames in zip(walks.ids, walks):
        mien.write_sequence(clips / f"{name}.bvh", frames, walks)
    styles = pd.DataFrame({"file": [f"{name}.bvh" for name in walks.ids], "style": walks.labels})
    write_table(clips / "labels.csv", styles)
    say(f"$ mien fit {clips} --out {model} --max-steps {max_steps}")
    fit(clips, out=model, max_steps=max_steps)
    # A gently S-shaped path, as long as one of these walks.
    length = np.mean([np.hypot(*clip[:, [0, 2]].T).sum() for clip in walks])
    heading = 0.7 * np.sin(np.linspace(0, 2 * np.pi, 60))
    route = out / "route.csv"
    write_table(route, (pd.DataFrame({"x": np.sin(heading), "z": np.cos(heading)}).cumsum() * length / 60).round(3))
    for name in ("walk.bvh", "walk.glb", "walk.gif"):
        writing = Writing(unit=0.01 if name == "walk.glb" else None)
        options = f"--style stroll --style march@4 --style sneak@8 --path {route}"
        if writing.unit:
            options += " --unit 0.01"
        say(f"$ mien sample {model} {options} --out {out / name}")
        sample(model, out=out / name, style=["stroll", "march@4", "sneak@8"], path=route, seed=0, writing=writing)
    first = clips / "march_1.bvh"
    second = clips / "sneak_1.bvh"
    say(f"$ mien join {model} {first} {second} --seconds 1 --out {out / 'joined.bvh'}")
    join(model, first, second, out=out / "joined.bvh")
    _forecast_shops(out, max_steps)
    _label_bouts(out, walks)
    _find_pumps(out)
    digits = load_digits()
    images = digits.images / 16
    labels = digits.target
    coder = mien.ImageCoder(100, patch_size=4, random_state=0)
    classifier = mien.ImageClassifier(coder).fit(images[:1300], labels[:1300])
    save_picture(out / "atoms.png", mien.plots.atoms, classifier.coder_)
    accuracy = classifier.score(images[1300:], labels[1300:])
    print(f"wrote {out / 'atoms.png'}: these atoms get {accuracy:.1%} of unseen digits right")
    print(f"Open {out / 'walk.gif'} to watch, or {out / 'walk.glb'} in Blender.")


def _forecast_shops(out: Path, max_steps: int) -> None:
    """Daily sales of twenty shops of different sizes."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    days = pd.date_range("2025-01-06", periods=140)
    rates = np.geomspace(2, 20, 20)[:, None] * (1 + 0.8 * (days.day_of_week > 4))
    units = rng.poisson(rates).ravel()
    table = pd.DataFrame({"id": np.arange(20).repeat(140), "date": np.tile(days, 20), "units": units})
    shops = mien.read_sequences(table, id="id", time="date")
    model = mien.SequenceModel(max_steps=min(max_steps, 100), random_state=0, progress=False).fit(shops)
    save_picture(out / "forecast.png", mien.plots.forecast, model, shops[-1:], 21)
    print(f"wrote {out / 'forecast.png'}: three weeks ahead for one of twenty shops")


def _label_bouts(out: Path, walks: "mien.Sequences") -> None:
    """A long recording of some joints, of which the first three bouts are marked."""
    import numpy as np

    order = np.r_[0:6:2, 1, 5, 3, 4, 2, 0, 3]
    signal = np.concatenate([np.asarray(walks[int(row)])[20 * n : 20 * n + 150, 6:] for n, row in enumerate(order)])
    truth = np.repeat(np.array(walks.labels, object)[order], 150)
    marked = np.where(np.arange(len(truth)) < 450, truth, None)  # type: ignore[call-overload]
    model = mien.Labeller(random_state=0, progress=False).fit([signal], [marked])
    save_picture(out / "bouts.png", mien.plots.regimes, model, [signal])
    right = np.mean(model.segment([signal])[0][450:] == truth[450:])
    print(f"wrote {out / 'bouts.png'}: from three marked bouts, {right:.1%} of the other frames are right")


def _find_pumps(out: Path) -> None:
    """Four pumps behind six pressures."""
    import numpy as np

    pressures, running = mien.pumps(2000)
    model = mien.CauseModel(random_state=0, progress=False).fit(pressures)
    save_picture(out / "causes.png", mien.plots.causes, model, pressures)
    are_on = model.transform(pressures)[0] > 0.5
    right = np.abs((are_on[:, None] == running[..., None]).mean(0) - 0.5).max(1, initial=0).mean() + 0.5
    print(f"wrote {out / 'causes.png'}: {model.n_causes_} causes found of 4 pumps, right in {right:.1%} of the frames")
