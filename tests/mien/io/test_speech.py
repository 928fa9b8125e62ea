import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import mien
from coding.mfcc import Contexts, mfcc, with_derivatives
from mien.io.alignments import Segment, write_textgrid
from mien.io.corpora import wsj_files
from mien.io.formats.audio import read_frames
from tests.files import utterance
from tests.simulated import tones


def test_the_framing_rule():
    assert [len(mfcc(np.zeros(count), 16000)) for count in (10_160, 559, 560, 100, 0)] == [62, 1, 2, 1, 1]
    assert np.isfinite(mfcc(np.zeros(800), 16000)).all()


@pytest.mark.parametrize(
    ("rate", "channels", "form"), [(16000, 2, "FLAC"), (44100, 1, "WAV"), (48000, 2, "WAV"), (16000, 1, "NIST")]
)
def test_any_rate_format_and_channels_give_the_same_features(tmp_path, rate, channels, form):
    sound = tones([300, 900])
    soundfile.write(
        tmp_path / "clip.WAV", np.tile(resample_poly(sound, rate // 100, 160)[:, None], channels), rate, format=form
    )
    np.testing.assert_allclose(read_frames(tmp_path / "clip.WAV")[0], mfcc(sound, 16000), atol=1.5)


def test_derivatives_and_contexts_stay_inside_their_clip():
    ramp = with_derivatives(np.arange(20.0)[:, None].repeat(13, 1))
    np.testing.assert_allclose(ramp[10, ::13], [10, 1, 0], atol=1e-12)
    contexts = Contexts([20, 20], [ramp, ramp + 100])
    assert contexts[np.array([19, 20])][:, ::39].tolist() == [
        [14, 15, 16, 17, 18] + [19] * 6,
        [100] * 6 + [101, 102, 103, 104, 105],
    ]


ALIGNMENTS = {
    "clip.PHN": "0 4800 aa\r\n\r\n4800\t9600\tiy\r\n9600 14400 s\r\n",
    "clip.lab": "separator ;\n#\n0.3 125 aa\n0.6 125 iy\n0.9 125 s\n",
    "clip.LAB": "0 3000000 aa\n3000000 6000000 iy -12.5\n6000000 9000000 s\n",
    "all.ctm": ";; comment\nclip 1 0 0.3 aa_B\nclip 1 0.3 0.3 iy_I\nclip 1 0.6 0.3 s_E\n",
    "clip.TextGrid": None,
}


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_every_alignment_format_gives_the_same_states(tmp_path, name):
    utterance(tmp_path / "clip.wav", suffix=None)
    if ALIGNMENTS[name]:
        (tmp_path / name).write_text(ALIGNMENTS[name])
    else:
        write_textgrid(
            tmp_path / name,
            {
                "words": [Segment(0, 0.9, "ice")],
                "phones": [Segment(0, 0.3, "aa"), Segment(0.3, 0.6, "iy"), Segment(0.6, 0.9, "s")],
            },
        )
    states = [f"{phone}_{state}" for phone in ("aa", "iy", "s") for state in range(3)]
    assert mien.read_speech(tmp_path).labels[0].tolist() == np.repeat(states, [9] + [10] * 7 + [9]).tolist()


def test_state_labels_are_taken_as_they_are(tmp_path):
    utterance(tmp_path / "clip.wav").with_suffix(".states").write_text("0 14400 aa_2\n")
    assert set(mien.read_speech(tmp_path / "clip.wav").labels[0]) == {"aa_2"}


def test_missing_and_overrunning_labels_and_shorten_are_named(tmp_path):
    utterance(tmp_path / "long.wav", labels="abcd")
    with pytest.raises(mien.InputError, match=r"long.phn.*run to 1.20 s"):
        mien.read_speech(tmp_path)
    utterance(tmp_path / "bare.wav", suffix=None)
    with pytest.raises(mien.InputError, match=r"bare.wav has no alignment"):
        mien.read_speech(tmp_path)
    (tmp_path / "tight.wv1").write_bytes(
        b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n".ljust(1024) + b"ajkg"
    )
    with pytest.raises(mien.InputError, match=r"sph2pipe -f wav tight.wv1"):
        read_frames(tmp_path / "tight.wv1")


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timits_split_and_folding(tmp_path, case):
    for name in (
        "train/dr1/fcjf0/sa1",
        "train/dr1/fcjf0/sx37",
        "test/dr1/mdab0/sx37",
        "test/dr1/faks0/si943",
        "test/dr2/mabw0/sx1",
    ):
        labels = ("h#", "q", "ix") if "train" in name else ("zh", "ao", "pcl")
        utterance(tmp_path / case(f"{name}.wav"), labels=labels, suffix=case(".phn"), format="NIST")
    found = {split: mien.read_speech(tmp_path, split=split) for split in ("train", "dev", "test")}
    assert [[name.lower().split("/")[2] for name in speech.ids] for speech in found.values()] == [
        ["fcjf0"],
        ["faks0"],
        ["mdab0"],
    ]
    assert found["train"].labels[0][[0, 45, -1]].tolist() == ["sil_0", None, "ih_2"]
    assert found["test"].labels[0][[0, 45, -1]].tolist() == ["sh_0", "aa_1", "sil_2"]


def test_wsj_indices_with_a_supplied_alignment(tmp_path):
    names = [
        "11-1.1/wsj0/si_tr_s/011/011c0201",
        "11-2.1/wsj0/si_tr_s/401/401c0201",
        "11-14.1/wsj0/si_et_05/440/440c0201",
    ]
    for name in names:
        utterance(tmp_path / "wsj" / f"{name}.wv1".upper(), suffix=None, format="NIST")
    entries = [name.replace("-", "_").replace(".1/", "_1:") for name in names]
    (tmp_path / "wsj" / "TR_S_WV1.NDX").write_text(f";; training\n{entries[0]}.wv1\n{entries[1]}.wv1\n")
    (tmp_path / "wsj" / "si_et_05.ndx").write_text(entries[2])
    (tmp_path / "phones.ctm").write_text("011c0201 1 0 0.9 aa\n440c0201 1 0 0.9 s\n")
    found = [
        mien.read_speech(tmp_path / "wsj", labels=tmp_path / "phones.ctm", split=split) for split in ("train", "test")
    ]
    assert [[labels[0] for labels in speech.labels] for speech in found] == [["aa_0"], ["s_0"]]


def test_timit_can_keep_its_61_phones(tmp_path):
    utterance(tmp_path / "train/dr1/fcjf0/sx37.wav", labels=("h#", "q", "ix"), format="NIST")
    assert mien.read_speech(tmp_path, fold=False).labels[0][[0, 45, -1]].tolist() == ["h#_0", "q_1", "ix_2"]


def test_wsj_holds_200_sentences_out_when_it_has_no_index_for_them(tmp_path):
    names = [f"si_tr_s/011/s{number}" for number in range(1200)]
    (tmp_path / "tr_s_wv1.ndx").write_text("\n".join(f"11_1_1:wsj0/{name}.wv1" for name in names))
    training, held_out = (wsj_files(tmp_path, [tmp_path / f"{n}.wv1" for n in names], s) for s in ("train", "dev"))
    assert (len(training), len(held_out), len({*training, *held_out})) == (1000, 200, 1200)
