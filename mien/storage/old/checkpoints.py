"""The checksum of an earlier release's checkpoint starts with its settings, spelled as that release spelled them."""

from typing import Any

NAMES = ("n_hidden", "n_factors", "order", "autoregressive", "coupled", "max_steps", "discount", "label_features")


def settings_text(options: dict[str, Any]) -> str:
    spelled = options | {"n_hidden": 100 if options["n_hidden"] == "auto" else options["n_hidden"]}
    choices = ", ".join(f"{name}={spelled[name]!r}" for name in NAMES)
    regimes = f", {spelled['n_regimes']}" if spelled["n_regimes"] else ""
    return f"(Choices({choices}, device=''), {spelled['emission']!r}, {spelled['seed']!r}{regimes})"
