"""The commands for compact codes."""

from typing import Any

from cyclopts import App

from mien.cli.codes import curve, encode, fit, label, score

app = App(name="codes", help="Compact codes for images, speech and series: fit, score, label, encode, curve.")
_COMMANDS: list[Any] = [fit.fit, score.score, label.label, encode.encode, curve.curve]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)
