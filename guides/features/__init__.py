"""What q(y | v) reads around each frame. A feature is one file, and one entry of `FEATURES`."""

from guides.features.base import REACH, Feature
from guides.features.levels import Levels
from guides.features.window import Window
from guides.features.window_codes import WindowCodes

FEATURES: dict[str, type[Feature]] = {"levels": Levels, "window_codes": WindowCodes, "window": Window}
USUAL_FEATURES = ("levels", "window_codes")
"""What a new classifier reads. A stored one names its own."""

__all__ = ["FEATURES", "REACH", "USUAL_FEATURES", "Feature"]
