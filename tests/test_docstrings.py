"""The reference is built from docstrings, so each must name its arguments and its result."""

import inspect
import pkgutil
import re
from pathlib import Path

from sklearn.base import BaseEstimator

from mien.cli import app

# Torch calls these, and documents them.
HOOKS = ("forward",)


def lacking(value):
    """What a class's or a function's docstring leaves out."""
    text, signature = inspect.getdoc(value) or "", inspect.signature(value)
    is_record = inspect.isclass(value) and not issubclass(value, BaseEstimator)
    if is_record and hasattr(value, "__annotations__") and "__init__" not in inspect.getsource(value):
        return [] if value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(") else ["a docstring"]
    found = [
        name
        for name in signature.parameters
        if name not in ("self", "cls") and not re.search(rf"(^ +(\w+, )*{name}(, \w+)*:|`{name}`)", text, re.M)
    ]
    return found + ["a docstring"] * (not text)


def public():
    """The classes, methods and functions that the reference shows."""
    for name in re.findall(r"::: (\S+)", (Path(__file__).parents[1] / "docs" / "reference.md").read_text()):
        value = pkgutil.resolve_name(name)
        values = [value]
        if inspect.ismodule(value):
            own = [key for key, item in vars(value).items() if getattr(item, "__module__", "") == name]
            values = [getattr(value, key) for key in getattr(value, "__all__", own) if not key.startswith("_")]
        for item in values:
            members = vars(item) if inspect.isclass(item) else {}
            shown = [key for key in members if key[0] != "_" and key not in HOOKS and not key.endswith("_request")]
            for member in (item, *(getattr(item, key) for key in shown)):
                if inspect.isroutine(member) or (inspect.isclass(member) and not issubclass(member, Exception)):
                    yield f"{name}: {member.__qualname__}", member


def test_a_missing_argument_is_noticed():
    def described(first, second):
        """Uses `first`."""

    assert lacking(described) == ["second"]


def test_public_names_describe_their_arguments():
    assert not {name: found for name, value in public() if (found := lacking(value))}


def commands(group):
    for name in (name for name in group if not name.startswith("-")):
        yield from commands(group[name]) if group[name].default_command is None else [group[name]]


def test_each_command_has_an_example_and_each_flag_a_line_of_help():
    for command in commands(app):
        arguments = command.assemble_argument_collection(parse_docstring=True)
        assert "Example: mien" in command.default_command.__doc__, command.name
        assert not [argument.names[0] for argument in arguments if argument.show and not argument.parameter.help], (
            command.name
        )
