"""The checksum of an earlier release's checkpoint starts with its settings, spelled as that release spelled them."""

from typing import Any

NAMES = ("n_hidden", "n_factors", "order", "autoregressive", "coupled", "max_steps", "discount", "label_features")


def settings_text(options: dict[str, Any]) -> str:
    own = options | {"n_hidden": 100 if options["n_hidden"] == "auto" else options["n_hidden"]}
    choices = ", ".join(f"{name}={own[name]!r}" for name in NAMES)
    regimes = f", {own['n_regimes']}" if own["n_regimes"] else ""
    return f"(Choices({choices}, device=''), {own['emission']!r}, {own['seed']!r}{regimes})"
