from dataclasses import replace

import imageio_ffmpeg
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import mien
from mien.data.sequences import as_sequences
from tests.simulated import quick


def test_a_gif_plays_for_as_long_as_the_clip_and_moves(walks, tmp_path):
    animation = mien.plots.animate(walks.cut([slice(60)] * 3), size=100)
    animation.save(tmp_path / "walk.gif")
    with Image.open(tmp_path / "walk.gif") as gif:
        first = np.array(gif.convert("L"))
        gif.seek(10)
        assert gif.size == (300, 100) and gif.n_frames * gif.info["duration"] == 2000
        assert 0.01 < (first < 150).mean() < 0.2 and (first != np.array(gif.convert("L"))).mean() > 0.02
    assert "data:image/gif;base64,R0lGOD" in animation._repr_html_()


def test_an_mp4_shows_the_current_style(walker, tmp_path):
    style = [(0, "march"), (10, "sneak")]
    animation = mien.plots.animate(walker.sample(60, style), walker, styles=[style], size=100)
    assert [animation._captions[0][frame] for frame in (0, 24, 59)] == ["march", "march 50% + sneak 50%", "sneak"]
    animation.save(tmp_path / "walk.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "walk.mp4"))[0] == 60


def test_a_figure_draws_on_the_axes_it_is_given():
    ax = Figure().add_subplot()
    assert mien.plots.piano_roll(np.eye(5, 88), ax) is ax and ax.images[0].get_array().shape == (88, 5)


def test_the_report_escapes_names_and_stands_alone(series, tmp_path):
    data = replace(as_sequences(series[0]), labels=[f"<script>$\\{label}$" for label in series[1]])
    mien.plots.report(quick().fit(data), data, tmp_path / "report.html", "<script>alert(1)</script>")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert page.count("src=") == page.count('src="data:image/png') == 12
    assert page.index("at predicting the next frame") < page.index("<img")
