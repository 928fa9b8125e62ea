"""Causal, invertible maps from the user's values to the frames that the network models. One file each."""

from mien.transforms.base import Transform
from mien.transforms.bounds import Bounds
from mien.transforms.chain import Transforms
from mien.transforms.constants import Constants
from mien.transforms.counting import Counting
from mien.transforms.effects import Effects
from mien.transforms.level import CountLevel, LocalLevel
from mien.transforms.power import Power
from mien.transforms.scaling import Scaling

BY_NAME: dict[str, type[Transform]] = {
    "bounds": Bounds,
    "constants": Constants,
    "counting": Counting,
    "power": Power,
    "scaling": Scaling,
    "effects": Effects,
    "local_level": LocalLevel,
    "count_level": CountLevel,
}
"""The names under which a model file keeps them."""

__all__ = [
    "BY_NAME",
    "Bounds",
    "Constants",
    "CountLevel",
    "Counting",
    "Effects",
    "LocalLevel",
    "Power",
    "Scaling",
    "Transforms",
]
