"""Columns whose cells spell one quantity in several units, such as 450 ms and 1.35 s."""

import pandas as pd

PREFIXES = {"n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
BASES = ("s", "g", "m", "l", "L", "W", "Wh", "V", "A", "J", "Pa", "Hz", "B", "B/s", "b/s", "bps")
# Each unit's base, and its size in that.
UNITS = {prefix + base: (base, size) for base in BASES for prefix, size in PREFIXES.items()}
UNITS |= {f"{prefix}iB": ("B", 1024.0**power) for power, prefix in enumerate("KMGT", 1)}
UNITS |= {"min": ("s", 60), "h": ("s", 3600), "cm": ("m", 0.01), "t": ("g", 1e6), "hPa": ("Pa", 100), "KB": ("B", 1e3)}


def commonest(units: pd.Series) -> str | None:
    """Of equally common units, the first to occur."""
    counts = units.value_counts(sort=False)
    return counts.idxmax() if len(counts) else None


def ratio(unit: object, target: object) -> float | None:
    """How many of `target` make one `unit`, if they measure the same."""
    if unit not in UNITS or target not in UNITS or UNITS[unit][0] != UNITS[target][0]:
        return None
    return UNITS[unit][1] / UNITS[target][1]
