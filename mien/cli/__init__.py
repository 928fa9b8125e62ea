"""The command line. Commands import the library only when they run, so that help is quick."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from mien import __version__
from mien.cli import (
    causes,
    codes,
    demo,
    fit,
    forecast,
    impute,
    inspect,
    join,
    label,
    report,
    restyle,
    retarget,
    sample,
    score,
    suggest,
    surprise,
    topics,
)
from mien.cli.common import say_notes
from mien.errors import InputError

app = App(
    name="mien",
    help="Model sequences by style, and learn compact codes for images and speech.",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=True),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS: list[Any] = [
    demo.demo,
    inspect.inspect,
    fit.fit,
    score.score,
    sample.sample,
    restyle.restyle,
    join.join,
    retarget.retarget,
    label.label,
    suggest.suggest,
    causes.causes,
    forecast.forecast,
    impute.impute,
    surprise.surprise,
    topics.topics,
    report.report,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)
app.command(codes.app)


def main(arguments: Sequence[str] | None = None) -> None:
    """A user's mistake exits with status 2 and one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say_notes([str(message)])
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"mien: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("mien: out of memory; ask for fewer steps or draws, or give less data", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        # Python flushes once more as it exits, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):
            print(f"mien: {error.filename or 'the output'}: {error.strerror or error}", file=sys.stderr)
            sys.exit(2)
