"""Marks in the layouts of the tools' own published examples. The values are made up."""

import numpy as np
import pandas as pd
import pytest

import mien

BORIS_WITH_A_PREAMBLE = """Observation id,first look,,,,,,,
,,,,,,,,
Media file(s),,,,,,,,
,,,,,,,,
Player #1,take.mp4,,,,,,,
,,,,,,,,
Observation date,2025-03-02 10:11:12,,,,,,,
,,,,,,,,
Description,,,,,,,,
,,,,,,,,
Time offset (s),0.0,,,,,,,
,,,,,,,,
independent variables,,,,,,,,
variable,value,,,,,,,
weight,31,,,,,,,
cage,by the door,,,,,,,
,,,,,,,,
Time,Media file path,Total length,FPS,Subject,Behavior,Behavioral category,Comment,Status
1.000,take.mp4,10.000,10.0,tom,walk,,,START
3.000,take.mp4,10.000,10.0,tom,walk,,,STOP
5.000,take.mp4,10.000,10.0,tom,rest,,,START
6.500,take.mp4,10.000,10.0,tom,rest,,,STOP
"""
BORIS_AGGREGATED = (
    "Observation id,Observation date,Description,Media file,Total length,FPS,Start time,Stop time,Duration,Subject,"
    "Behavior,Behavioral category,Modifiers,Behavior type,Start (s),Stop (s),Duration (s),Comment start,Comment stop\n"
    + "".join(
        "look 1,2025-03-02 10:11:12,,T:/videos/a.mp4,10.000,10.0,2000-01-01T00:00:00,2000-01-01T00:00:00,,"
        f"No focal subject,{name},Moves,,STATE,{times},,\n"
        for name, times in (("walk", "1.000,3.000,2.000"), ("rest", "5.000,6.500,1.500"))
    )
)
BORIS_EVENTS = (
    "Observation id,Observation date,Description,Observation duration,Observation type,Source,Time offset (s),"
    "Media duration (s),FPS,Subject,Behavior,Behavioral category,Behavior type,Time,Media file name,Image index,"
    "Image file path,Comment\n"
    + "".join(
        "look 1,2025-03-02 10:11:12.345,,10.0,Media file(s),player #1:E:/a.mp4,0,10.000,10.000,tom,"
        f"{event},E:/a.mp4,7,NA,\n"
        for event in ("walk,,START,1.000", "walk,,STOP,3.000", "rest,,START,5.000", "rest,,STOP,6.500")
    )
)
ELAN_WITH_TIERS_AS_COLUMNS = """\
Begin Time - hh:mm:ss.ms,Begin Time - ss.msec,End Time - hh:mm:ss.ms,End Time - ss.msec,\
Duration - ss.msec,legs,state
00:00:01.000,1.0,00:00:03.000,3.0,2.0,walk,
00:00:05.000,5.0,00:00:06.500,6.5,1.5,,rest
"""


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("text", [BORIS_WITH_A_PREAMBLE, BORIS_AGGREGATED, BORIS_EVENTS, ELAN_WITH_TIERS_AS_COLUMNS])
def test_an_export_marks_its_frames(text, separator, tmp_path):
    pd.DataFrame({"a": np.sin(np.arange(100.0))}).to_csv(tmp_path / "take.csv", index=False)
    marks = tmp_path / ("marks.csv" if separator == "," else "marks.tsv")
    marks.write_text(text.replace(",", separator))
    labels = mien.read_sequences(tmp_path / "take.csv", labels=marks, frame_rate=10).labels[0]
    assert labels.tolist() == [None] * 10 + ["walk"] * 20 + [None] * 20 + ["rest"] * 15 + [None] * 35


def test_seconds_count_from_the_video_and_not_from_a_track_that_begins_late(tmp_path):
    places = np.random.default_rng(0).normal(size=(80, 6))
    table = pd.DataFrame(places, columns=[f"{node}.{axis}" for node in "abc" for axis in "xy"])
    table.assign(track="m1", frame_idx=range(20, 100)).to_csv(tmp_path / "video.csv", index=False)
    (tmp_path / "marks.txt").write_text("0.000\t1.000\tearly\n1.500\t3.000\twalk\n")
    labels = mien.read_sequences(tmp_path / "video.csv", labels=tmp_path / "marks.txt", frame_rate=10).labels[0]
    assert labels.tolist() == ["walk"] * 10 + [None] * 70
