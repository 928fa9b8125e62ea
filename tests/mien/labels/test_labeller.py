"""`Labeller` on marks as people make them: of some behaviours only, overlapping, and from their own tools."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score

import mien
from mien.cli import main
from tests.simulated import quick, rhythms, styled_series, tracks

pytestmark = pytest.mark.filterwarnings("ignore:took the")


def fitted(*data, **arguments):
    return mien.Labeller(random_state=0, progress=False, **arguments).fit(*data)


def only(truth, wanted, name, stop):
    return np.where((truth == wanted) & (np.arange(len(truth)) < stop), name, None)


@pytest.mark.parametrize("stop", [300, 900], ids=["one bout", "three bouts"])
@pytest.mark.parametrize("make", [fitted, lambda *data: quick(max_steps=0).fit(*data)], ids=["labeller", "network"])
def test_one_marked_behaviour_is_found_and_the_rest_is_other(make, stop, tmp_path):
    (values, truth), (new, wanted) = rhythms(0), rhythms(1)
    make([values], [only(truth, 2, "run", stop)]).save(tmp_path / "m.mien")
    found = mien.load(tmp_path / "m.mien").segment([new])[0]
    assert np.mean(found == np.where(wanted == 2, "run", "other")) > 0.9


def test_two_unlike_marks_of_a_single_behaviour_do_not_make_it_everything():
    (values, truth), (new, wanted) = rhythms(0), rhythms(1)
    marks = only(truth, 2, "move", 300)
    marks[1000:1100] = "move"
    found = fitted([values], [marks]).segment([new])[0]
    assert np.mean(found == np.where(wanted > 0, "move", "other")) > 0.9


@pytest.mark.parametrize("make", [fitted, lambda *data: quick(max_steps=0).fit(*data)], ids=["labeller", "network"])
def test_the_plan_says_how_much_unmarked_time_was_taken_for_other(make):
    values, truth = rhythms(0)
    marks = only(truth, 2, "run", 900)
    said = float(make([values], [marks]).plan_["unmarked"].partition("%")[0]) / 100
    assert said == pytest.approx(np.mean(truth[pd.isna(marks)] != 2), abs=0.08)


def test_noise_and_huge_values_are_other_and_empty_frames_have_no_label():
    values, truth = rhythms(0)
    model = fitted([values], [np.array(["rest", "walk", "run"])[truth]])
    holed = np.where((np.arange(len(values)) // 200 == 2)[:, None], np.nan, values)
    noise, huge, gaps = model.segment([3 * np.random.default_rng(0).normal(size=values.shape), 1000 * values, holed])
    assert (noise == "other").mean() > 0.95 and (huge == "other").mean() > 0.95
    assert pd.isna(gaps).tolist() == np.isnan(holed[:, 0]).tolist()
    spans = model.segment([holed], as_spans=True)
    assert (spans["end"] - spans["start"]).sum() == len(values) - 200


def test_a_whole_series_of_noise_gets_even_chances():
    model = quick(max_steps=0).fit(*styled_series(np.random.default_rng(0), 6))
    chances = model.predict_proba([1000 * np.random.default_rng(1).normal(size=(40, 3))])
    np.testing.assert_allclose(chances, 0.5, atol=0.01)


def test_behaviours_that_overlap_each_get_their_own_spans():
    def recording(seed):
        rng, time = np.random.default_rng(seed), np.arange(2400)
        walks, talks = time // 100 % 2 == 1, time // 150 % 2 == 1
        values = np.c_[walks * np.sin(time / 2), talks * np.sin(time)] + 0.1 * rng.normal(size=(2400, 2))
        return values, np.array([None, "walk", "talk", "talk+walk"])[walks + 2 * talks]

    (values, labels), (new, truth) = recording(0), recording(1)
    model = fitted([values], [np.where(np.arange(2400) < 1200, labels, None)])
    assert sorted(model.classes_) == ["other", "talk", "walk"] and model.score([new], [truth]) > 0.93
    assert np.mean(model.segment([new])[0] == np.where(pd.isna(truth), "other", truth)) > 0.88
    assert model.segment([new], as_spans=True)["label"].value_counts()[["walk", "talk"]].tolist() == [12, 8]


def test_regimes_of_an_animal_do_not_depend_on_where_it_stands():
    (first, truth), (second, more) = tracks(0, 100), tracks(1, 900)
    data = mien.read_sequences(pd.concat([first.assign(id="a"), second.assign(id="b")]))
    assert adjusted_rand_score(np.r_[truth, more], np.concatenate(fitted(data, n_regimes=2).segment(data))) > 0.8


def test_animals_that_share_an_arena_get_the_distances_between_them():
    rng, are_near = np.random.default_rng(0), np.arange(1200) // 60 % 2
    body = {f"{part} {axis}": 5.0 * place for place, part in enumerate(("nose", "back", "tail")) for axis in "xy"}
    table = pd.DataFrame(
        {f"{animal} {name}": rng.normal(at, 0.5, 1200) for animal in "ab" for name, at in body.items()}
    )
    table.iloc[:, 6::2] += np.where(are_near, 20, 200)[:, None]
    model = fitted([table], [np.where(are_near, "near", "far")])
    assert model.labellers_[0].classifier.signals.width == 7 + 9 + 9


def test_labels_by_the_frame_are_cross_validated():
    values, truth = zip(*(rhythms(seed, 9) for seed in range(4)))
    assert cross_val_score(mien.Labeller(progress=False), list(values), list(truth), cv=2).min() > 0.9


@pytest.mark.parametrize("how", [["found.eaf"], ["found.txt", "--audacity"], ["found.csv", "--spans"]])
def test_found_bouts_go_back_into_the_tools_and_come_out_again(how, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("videos", "marks"):
        Path(folder).mkdir()
    for seed, name in enumerate("ab"):
        pd.DataFrame(rhythms(seed)[0], columns=["x", "y"]).to_csv(f"videos/{name}DLC_resnet50.csv", index=False)
    Path("marks/a.txt").write_text("".join(f"{start}.0\t{start + 10}.0\trun\n" for start in (20, 50, 80)))
    main(["fit", "videos", "--labels", "marks", "--rate", "10", "--out", "m.mien"])
    main(["inspect", "m.mien"])
    assert "Labeller" in capsys.readouterr().out
    main(["label", "m.mien", "videos", "--out", *how])
    main(["label", "m.mien", "videos", "--labels", "marks", "--out", "found.png"])
    again = mien.read_sequences("videos", labels="found" if "csv" not in how[0] else how[0], frame_rate=10)
    for read, found in zip(again.labels, mien.load("m.mien").segment(again)):
        assert ((read == "run") == (found == "run")).all() and 500 < (found == "run").sum() < 700
    with pytest.raises(SystemExit):
        main(["forecast", "m.mien", "videos", "--steps", "3", "--out", "next.csv"])
    assert "--network" in capsys.readouterr().err


def test_animals_of_one_video_are_labelled_by_their_distance(tmp_path):
    """Only the distance between the two tracks tells the behaviours apart, and the second starts later."""

    def video(seed):
        rng = np.random.default_rng(seed)
        is_near = (np.arange(1200) // 100) % 2 == 0
        first = rng.normal(size=(1200, 2)).cumsum(0)
        second = first + np.where(is_near[:, None], 20, 200) + rng.normal(size=(1200, 2))
        tables = []
        for track, body in (("m1", first), ("m2", second)):
            points = {
                f"{name}.{axis}": body[:, k] + 5 * n for n, name in enumerate("abc") for k, axis in enumerate("xy")
            }
            tables.append(pd.DataFrame({"track": track, "frame_idx": range(1200)} | points))
        pd.concat([tables[0], tables[1][30:]]).to_csv(tmp_path / "video.csv", index=False)
        return mien.read_sequences(tmp_path / "video.csv"), np.where(is_near, "near", "far").astype(object)

    data, truth = video(0)
    mien.Labeller(random_state=0, progress=False).fit(data, [truth, None]).save(tmp_path / "m.mien")
    model = mien.load(tmp_path / "m.mien")
    assert model.layout_.columns == data.layout.columns and "nearest" in model.plan_["also reads"]
    assert np.mean(model.segment(video(1)[0])[0] == truth) > 0.9
