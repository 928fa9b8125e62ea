"""Whatever happens to a file, a reader gives a result or an InputError."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import mien
from mien.io.alignments import Segment, write_textgrid
from tests.files import AMC, ASF, TABLE, awkward_bvh, utterance

PIECES = [
    b"",
    b"\n",
    b" ",
    b",",
    b";",
    b'"',
    b"{",
    b"}",
    b"-",
    b"0",
    b"nan",
    b"1e999",
    b"99999999999",
    b"\x00",
    b"\xff\xfe",
    b"JOINT x",
    b"#",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 2**16), st.sampled_from([0, 1, 3, 20, 10**6]), st.sampled_from(PIECES)),
    min_size=1,
    max_size=3,
)


def in_memory(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def cases(tmp_path_factory, model):
    """For each file: its path, its sound bytes, and what reads it."""
    found = {}

    def add(name, content, read, beside=lambda folder: None):
        folder = tmp_path_factory.mktemp("case")
        beside(folder)
        path = folder / name
        if callable(content):
            content(path)
        found[name] = (
            path,
            path.read_bytes() if callable(content) else content,
            lambda: read(path if read is mien.load else folder),
        )

    def audio(folder):
        utterance(folder / "a.wav", suffix=None)

    add(
        "a.bvh",
        awkward_bvh()[0].replace("Frames: 40", "Frames: 2")[:900].rpartition("\n")[0].encode(),
        mien.read_sequences,
    )
    add("a.amc", AMC.encode(), mien.read_sequences, lambda folder: (folder / "a.asf").write_text(ASF))
    add("a.asf", ASF.encode(), mien.read_sequences, lambda folder: (folder / "a.amc").write_text(AMC))
    add("a.csv", TABLE.encode(), mien.read_sequences)
    add(
        "labels.csv", b"file,style\na.npy,x\n", mien.read_sequences, lambda folder: np.save(folder / "a.npy", np.eye(2))
    )
    for name in ("a.npy", "a.npz", "a.mid", "a.xlsx"):
        add(name, lambda path: mien.write_sequence(path, np.eye(2, 88)), mien.read_sequences)
    add("a.png", in_memory(lambda file: Image.new("RGB", (9, 9)).save(file, "PNG")), mien.read_images)
    add("a.wav", lambda path: path.write_bytes(utterance(path, suffix=None).read_bytes()[:200]), mien.read_speech)
    add("a.phn", b"0 4800 aa\n4800 9600 iy\n", mien.read_speech, audio)
    add("a.lab", b"#\n0.3 125 aa\n0.6 125 iy\n", mien.read_speech, audio)
    add("a.ctm", b"a 1 0 0.3 aa\na 1 0.3 0.3 iy\n", mien.read_speech, audio)
    add("a.TextGrid", lambda path: write_textgrid(path, {"phones": [Segment(0, 0.3, "aa")]}), mien.read_speech, audio)
    add("a.mien", model.save, mien.load)
    return found


@pytest.mark.parametrize(
    "name",
    [
        "a.bvh",
        "a.amc",
        "a.asf",
        "a.csv",
        "labels.csv",
        "a.npy",
        "a.npz",
        "a.mid",
        "a.xlsx",
        "a.png",
        "a.wav",
        "a.phn",
        "a.lab",
        "a.ctm",
        "a.TextGrid",
        "a.mien",
    ],
)
def test_mangled_files(cases, name):
    path, sound, read = cases[name]
    path.write_bytes(sound)
    assert read() is not None

    @settings(max_examples=60)
    @given(EDITS)
    def mangled(edits):
        content = sound
        for place, length, piece in edits:
            start = place * 7919 % (len(content) + 1)
            content = content[:start] + piece + content[start + length :]
        path.write_bytes(content)
        with suppress(mien.InputError):
            read()

    mangled()
