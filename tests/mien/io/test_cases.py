"""Small files made to go wrong as real exports do. Each gives the right numbers, or says what settles them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mien
from mien.io.motion import read_clip
from mien.motion.features import Rig

CASES = Path(__file__).parents[2] / "cases"


def read(name, **options):
    return mien.read_sequences(CASES / name, **options)


def told(name):
    try:
        return " ".join(read(name).notes)
    except mien.InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("name", "options", "n_frames", "sums"),
    [
        ("tables/fill_value.csv", {"missing": -9999}, 12, [3624, 142]),
        ("tables/start_and_rate_rows.csv", {"first_row": 3}, 12, [37, 775, 22]),
        ("tables/second_clock.csv", {}, 12, [37, 55, 22]),
        ("tables/row_id.csv", {}, 3, [1.8]),
        ("tables/german_thousands.csv", {}, 4, [83.7, 4060]),
        ("tables/spaces_int.txt", {}, 4, [46, 860]),
        ("tables/spaces.txt", {}, 12, [12037, -55, 22]),
        ("tables/numeric_header.csv", {"header": 1}, 3, [0.36, 0.66, 0.96]),
        ("tables/headerless_label.csv", {}, 3, [0.9, 1.2]),
        ("tables/id_case.csv", {}, 3, [6]),
        ("tables/comments.csv", {}, 2, [4, 6]),
        ("tables/preamble.csv", {}, 2, [4, 6, 8]),
        ("tables/units_row.csv", {}, 12, [37, 55]),
        ("tables/three_headers.csv", {}, 12, [37, 55, 9, 22, 38, 9]),
        ("tables/markers.csv", {}, 12, [37, 55, 22, 38, 60, 26]),
        ("tables/logger.dat", {}, 12, [166, 36, 655, 26, 6]),
        ("tables/empty_sibling", {}, 12, [37, 55]),
        ("tables/binary.parquet", {}, 6, [15]),
        ("times/name_with_unit.csv", {}, 14, [38, 60]),
        ("times/day_and_clock.csv", {"time": ["day", "clock"]}, 12, [37]),
        ("times/packed_minutes.csv", {}, 12, [4837]),
        ("times/sixty_hz.csv", {}, 8, [0.7]),
        ("times/elapsed.xlsx", {}, 30, [43.5]),
        ("times/time64.parquet", {}, 6, [15]),
        ("times/utc_word.csv", {}, 3, [3]),
        ("times/clock_change.csv", {}, 12, [37]),
        ("times/bdays.csv", {}, 8, [0.7]),
    ],
)
def test_a_table_has_its_frames_and_sums(name, options, n_frames, sums):
    (values,) = read(name, **options)
    assert values.shape == (n_frames, len(sums))
    np.testing.assert_allclose(np.nansum(values, 0), sums)


@pytest.mark.parametrize("name", ["date_and_time", "midnight", "yyyymmdd", "yy", "hhmm", "monyear", "quarters"])
def test_each_spelling_of_a_time_gives_a_frame_for_each_row(name):
    np.testing.assert_array_equal(read(f"times/{name}.csv")[0][:, 0], np.arange(4) + (name == "date_and_time"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tables/stray_quote.csv", "line 3"),
        ("tables/fill_value.csv", "--missing -9999"),
        ("tables/huge_cell.csv", "fill value"),
        ("tables/start_and_rate_rows.csv", "--first-row 3"),
        ("tables/numeric_header.csv", "--header 1"),
        ("tables/series_per_row.tsv", "--series-per-row"),
        ("tables/x_y_splits.npz", "X_train, X_test"),
        ("tables/export_folders", "meta/"),
        ("tables/empty_sibling", "Annotation.csv"),
        ("tables/binary.parquet", "blob"),
        ("tables/formulas_uncached.xlsx", "no saved values"),
        ("times/clock_change.csv", "clock change"),
        ("times/stray_time_30.csv", "line 5"),
    ],
)
def test_the_cause_is_named(name, words):
    assert words in told(name)


def test_names_and_labels():
    assert read("tables/three_headers.csv").columns[0] == "nose x"
    assert read("tables/markers.csv").columns[0] == "Subj:heel X"
    assert read("tables/label10.csv").classes == ["1", "2"]
    assert [list(values.sum(0)) for values in read("tables/export_folders")] == [[37, 55], [38, 60]]
    for data in (read("tables/series_per_row.tsv", series_per_row=True), read("tables/x_y_splits.npz", key="X_train")):
        assert list(map(int, data.labels)) == [1, 2, 1, 2]
        assert data[0].shape == (12, 1)


def test_jittery_times_invent_no_gap_and_keep_a_real_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": (np.arange(300) + rng.uniform(-0.2, 0.2, 300)) / 50, "x": rng.normal(size=300)})
    assert mien.read_sequences(table).lengths == [300]
    assert np.isnan(mien.read_sequences(table.drop(range(100, 110)))[0]).sum() == 10


def test_a_ts_file_may_have_unequal_lengths_channels_and_gaps(tmp_path):
    (tmp_path / "a.ts").write_text("@problemName a\n@classLabel true x y\n@data\n1,2,3:4,?,6:x\n7,8:9,10:y\n")
    data = mien.read_sequences(tmp_path / "a.ts")
    np.testing.assert_array_equal(data[0], [[1, 4], [2, np.nan], [3, 6]])
    assert (list(data.lengths), data.labels) == ([3, 2], ["x", "y"])


def test_an_option_that_does_not_apply_is_refused():
    with pytest.raises(mien.InputError, match="DataFrame"):
        mien.read_sequences(pd.DataFrame({"x": [1.0, 2.0]}), labels="labels.csv")
    with pytest.raises(mien.InputError, match="does not apply"):
        read("music/pedal.mid", header=2)


def test_travel_is_the_same_whichever_joint_carries_it():
    data = read("motion/travel_joint")
    np.testing.assert_allclose(data[0], data[1], atol=1e-6)
    np.testing.assert_allclose(Rig.from_layout(data.layout).route(data[0])[0][-1, 2], 4 * 11, atol=1e-6)


def test_two_roots_keep_their_distance(tmp_path):
    data = read("motion/two_roots.bvh")
    mien.write_sequence(tmp_path / "o.bvh", data[0], data)
    clip = read_clip(tmp_path / "o.bvh")
    first, second = clip.positions()[-1, [joint.parent < 0 for joint in clip.skeleton]]
    assert np.linalg.norm(first - second) == pytest.approx(8, abs=0.05)


def test_motion_files_with_rare_parts():
    assert [len(read(f"motion/{name}")[0]) for name in ("scale.bvh", "amc_rate", "asf_comment")] == [2, 61, 16]
    plain, placed, stretched = (
        read_clip(CASES / "motion" / name / "s_1.amc").positions()
        for name in ("asf_comment", "asf_orientation", "asf_stretch")
    )
    assert np.abs(placed[0, 0] - plain[0, 0]).max() == pytest.approx(100)
    assert np.ptp(np.linalg.norm(stretched[:, -1] - stretched[:, 0], axis=1)) > 0.1


def test_midi_files():
    for name, options, shape, total in [
        ("pedal", {}, (4, 88), 10),
        ("pedal", {"pedal": False}, (4, 88), 4),
        ("riff", {}, (8, 88), 8),
        ("loud_byte", {}, (8, 88), 8),
    ]:
        (roll,) = read(f"music/{name}.mid", **options)
        assert (roll.shape, roll.sum()) == (shape, total)
    changing = read("music/tempo.mid")
    assert changing.lengths[0] / changing.layout.frame_rate == pytest.approx(8.5)
    assert read("music/two_tempos.mid").layout.frame_rate == 1


def test_channels_in_opposite_phase_do_not_cancel():
    np.testing.assert_allclose(read("speech/opposite_phase.wav")[0], read("speech/same_phase.wav")[0], atol=1e-3)


@pytest.mark.parametrize("name", ["transcript", "lab_states", "lab_samples", "tg_latin1", "tg_twice", "tg_exp"])
def test_alignments_label_the_frames(name):
    (labels,) = mien.read_speech(CASES / "speech" / name).labels
    assert np.mean([label is not None for label in labels]) > 0.8
    if name == "lab_states":
        assert {label[0] for label in labels if label} == {"a", "b"}


def test_pictures():
    def picture(name):
        return mien.read_images(CASES / "images" / name)

    assert picture("exif6.tif").images.shape == picture("exif6.jpg").images.shape
    for name in ("twelve_bit.png", "int32.tif"):
        assert np.ptp(picture(name).images) > 200 and len(np.unique(picture(name).images)) > 30
    assert "page" in " ".join(picture("stack.tif").notes)


def test_heic_is_read_and_a_broken_one_is_named(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(Image.new("RGB", (32, 32), (200, 30, 30))).save(tmp_path / "a.heic")
    np.testing.assert_allclose(mien.read_images(tmp_path).images[0, 5, 5], (200, 30, 30), atol=5)
    try:
        said = " ".join(mien.read_images(CASES / "images/mixed_photos").notes)
    except mien.InputError as error:
        said = str(error)
    assert "b.HEIC" in said
