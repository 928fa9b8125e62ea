"""Programs written against a release, and the files stored with it, keep working."""

import json

import numpy as np
import pytest

import mien
from mien.io.model_file import read_model
from tests.stored import make_readers, surface
from tests.stored.make import FOLDER

RELEASED = json.loads((FOLDER / "surface.v1.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# Defaults that became automatic. Their old values keep their meaning, and results keep their shape.
AUTOMATIC = {"pooling": "'auto'", "--grid": "None"}


def breaks(old, new):
    """The ways in which a call that fitted the `old` arguments might not fit the `new` ones."""
    positions = [[name for name, kind, _ in arguments if kind in POSITIONAL] for arguments in (old, new)]
    found = ["the order changed"] if positions[1][: len(positions[0])] != positions[0] else []
    defaults = {name: default for name, _, default in new}
    found += [f"{name} is gone" for name, _, _ in old if name not in defaults]
    found += [
        f"{name} has another default"
        for name, _, was in old
        if was is not None and defaults.get(name, was) not in (was, AUTOMATIC.get(name, was))
    ]
    known = {name for name, _, _ in old}
    return found + [
        f"{name} is required"
        for name, kind, default in new
        if name not in known and default is None and not kind.startswith("VAR")
    ]


def test_a_break_is_noticed():
    old = surface.arguments(lambda a, b=1: None)
    assert not breaks(old, surface.arguments(lambda a, b=1, *, c=2: None))
    for changed in (lambda b=1, a=0: None, lambda a: None, lambda a, b=2: None, lambda a, b=1, *, c: None):
        assert breaks(old, surface.arguments(changed))


def test_released_names_take_the_released_arguments():
    today = surface.names()
    assert not set(RELEASED["names"]) - set(today)
    assert not {name: found for name, old in RELEASED["names"].items() if old and (found := breaks(old, today[name]))}


def test_released_commands_take_the_released_flags():
    today = surface.flags()
    for command, old in RELEASED["flags"].items():
        new = {name: (required, default) for name, required, default in today[command]}
        assert [name for name in new if name[0] != "-"] == [name for name, _, _ in old if name[0] != "-"]
        assert {name for name in new if new[name][0]} <= {name for name, required, _ in old if required}
        assert all(
            new[name][1] in (default, AUTOMATIC.get(name, default)) for name, required, default in old if not required
        ), command


def keys(document, prefix=""):
    for name, value in document.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{name}.")


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.mien")), ids=lambda path: path.stem)
def test_saving_again_keeps_every_stored_key_and_array(path, tmp_path):
    mien.load(path).save(tmp_path / "again.mien")
    (old, old_arrays), (new, new_arrays) = read_model(path), read_model(tmp_path / "again.mien")
    assert set(keys(old)) <= set(keys(new))
    for name, array in old_arrays.items():
        np.testing.assert_array_equal(new_arrays[name], array, err_msg=name)


@pytest.mark.parametrize("name", make_readers.SOURCES)
def test_a_stored_model_reads_files_as_it_was_trained_to(name, tmp_path):
    mien.load(make_readers.FOLDER / f"{name}.mien").save(tmp_path / "again.mien")
    found = make_readers.outputs(mien.load(tmp_path / "again.mien"), make_readers.SOURCES[name])
    np.testing.assert_allclose(found, np.load(make_readers.FOLDER / "outputs.npz")[name], rtol=1e-3, atol=1e-3)
