"""What a release promises: its names, argument orders, flags and stored keys.

`python -m tests.stored.surface FILE` records them. Record each release in a new file.
"""

import importlib
import inspect
import json
import sys
from pathlib import Path

from mien.cli import app

MODULES = ("mien", "mien.diagnostics", "mien.plots", "ppl_models", "ppl_models.emissions", "guides")
OURS = ("mien", "ppl_models", "guides", "coding")


def arguments(function):
    """[name, kind, default] for each argument."""
    return [
        [name, parameter.kind.name, None if parameter.default is parameter.empty else _shown(parameter.default)]
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def _shown(default):
    return "a function" if callable(default) else repr(default)


def _members(kind):
    for base in kind.__mro__:
        if base.__module__.startswith(OURS):
            yield from (name for name in vars(base) if not name.startswith("_") and not name.endswith("_request"))


def names():
    """Each public name's arguments, or None if it cannot be called."""
    gp = importlib.import_module("coding.gp")
    own = [name for name, value in vars(gp).items() if getattr(value, "__module__", "") == gp.__name__]
    places = [(module, name) for module in MODULES for name in importlib.import_module(module).__all__]
    places += [("coding.gp", name) for name in own if not name.startswith("_")] + [("mien.inference.nvil", "NVIL")]
    found = {}
    for module, name in places:
        value = getattr(importlib.import_module(module), name)
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        found[f"{module}.{name}"] = arguments(value) if callable(value) and not is_error else None
        for member in _members(value) if inspect.isclass(value) else ():
            attribute = getattr(value, member)
            found[f"{module}.{name}.{member}"] = arguments(attribute) if inspect.isroutine(attribute) else None
    return found


def flags(group=app, prefix="mien"):
    """For each command, [names, required, default] of each of its arguments."""
    found = {}
    for name in (name for name in group if not name.startswith("-")):
        if group[name].default_command is None:
            found |= flags(group[name], f"{prefix} {name}")
            continue
        found[f"{prefix} {name}"] = [
            [argument.names[0], bool(argument.required), "" if argument.required else str(argument.field_info.default)]
            for argument in group[name].assemble_argument_collection()
            if argument.show
        ]
    return found


if __name__ == "__main__":
    parts = {"names": names(), "flags": flags()}
    rows = {part: ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in parts[part].items()) for part in parts}
    Path(sys.argv[1]).write_text(f'{{"names": {{\n{rows["names"]}\n}}, "flags": {{\n{rows["flags"]}\n}}}}\n')
