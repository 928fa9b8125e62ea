"""Styles, blends and schedules as the command line spells them."""

import math
from typing import TYPE_CHECKING

import mien
from mien.errors import InputError

if TYPE_CHECKING:
    from mien.data.styles import Blend


def schedule(texts: list[str] | None, model: "mien.SequenceModel") -> "list[tuple[float, Blend]] | None":
    entries = [_entry(text, model.layout_.frame_rate or 1, list(map(str, model.classes_))) for text in texts or []]
    if len({start for start, _ in entries}) < len(entries):
        raise InputError(
            "two styles start at the same time; write cat=0.5,drunk=0.5 for a blend, drunk@5 for a change, "
            "or run+elderly for the values of two columns"
        )
    return entries or None


def _entry(text: str, rate: float, known: list[str]) -> "tuple[float, Blend]":
    """A label of the model is taken whole, whatever signs it holds."""
    from mien.data.label_parts import JOIN, split_labels

    blend, _, start = (text, "", "0") if text in known or "@" not in text else text.rpartition("@")
    when = number(start, f"--style {text}") * rate
    if blend in known:
        return when, blend
    # In run+elderly=0.5,happy=0.5 each column has a blend. In run+elderly=0.5,walk+happy=0.5 whole labels do.
    by_column = split_labels(known) and not all(JOIN in part for part in blend.split(","))
    weights = {"": 1.0}
    for column in blend.split(JOIN) if by_column else [blend]:
        parts = [part.rpartition("=") if "=" in part else (part, "", "1") for part in column.split(",")]
        weights = {
            f"{so_far}{JOIN if so_far else ''}{name.strip()}": share * number(weight, f"--style {text}")
            for so_far, share in weights.items()
            for name, _, weight in parts
        }
    return when, dict[str | int, float](weights.items())


def number(text: str, place: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: {text!r} is not a number")
    return value
