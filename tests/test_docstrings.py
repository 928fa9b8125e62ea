"""The reference is built from docstrings, so each must name its arguments and its result."""

import importlib
import inspect
import re

from mien.cli import app
from tests.stored.surface import names

# Torch calls these, and documents them.
HOOKS = ("forward",)


def lacking(value):
    """What a class's or a function's docstring leaves out."""
    text, signature = inspect.getdoc(value) or "", inspect.signature(value)
    if inspect.isclass(value) and hasattr(value, "__annotations__") and "__init__" not in inspect.getsource(value):
        return [] if value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(") else ["a docstring"]
    found = [
        name
        for name in signature.parameters
        if name not in ("self", "cls") and not re.search(rf"(^ +(\w+, )*{name}(, \w+)*:|`{name}`)", text, re.M)
    ]
    return found + ["a docstring"] * (not text)


def public():
    for name, arguments in names().items():
        parts = name.split(".")
        depth = 3 if parts[1] == "inference" else 2 if parts[1] in ("diagnostics", "plots", "emissions", "gp") else 1
        value = importlib.import_module(".".join(parts[:depth]))
        for part in parts[depth:]:
            value = getattr(value, part)
        if arguments is not None and parts[-1] not in HOOKS and (inspect.isclass(value) or inspect.isroutine(value)):
            yield name, value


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
