"""The papers' models as they were published, without our additions. docs/papers.md maps each equation to its code.

Each function gives a `SequenceModel`. It has no linear start, local level, coupling, closed-form classifier or
damping. It is trained by NVIL, draws unknown labels as in Algorithm 2, and takes all of its steps on all of the data.
"""

from typing import Any

from mien.estimators.sequence_model import SequenceModel

__all__ = ["ctsbn", "fctsbn", "hmsbn", "tsbn"]


def tsbn(n_hidden: int | tuple[int, ...] = 100, order: int = 1, **arguments: Any) -> SequenceModel:
    """The temporal sigmoid belief network. It reads no labels.

    Args:
        n_hidden: Binary units, or one number for each layer.
        order: Frames of history.
        arguments: Others of `SequenceModel`, such as `max_steps` and `random_state`.

    Returns:
        The model, not yet fitted.
    """
    return _published("tsbn", n_hidden, order, {"n_factors": None} | arguments)


def ctsbn(n_hidden: int | tuple[int, ...] = 100, order: int = 1, **arguments: Any) -> SequenceModel:
    """The conditional network, with a whole weight matrix for each label: W(y) = sum over s of y_s W_s.

    Args:
        n_hidden, order, arguments: As for `tsbn`.

    Returns:
        The model, not yet fitted.
    """
    return _published("ctsbn", n_hidden, order, {"n_factors": None} | arguments)


def fctsbn(
    n_hidden: int | tuple[int, ...] = 100, order: int = 1, n_factors: int = 50, **arguments: Any
) -> SequenceModel:
    """The factored conditional network: W(y) = Wa diag(Wb y) Wc.

    Args:
        n_hidden, order, arguments: As for `tsbn`.
        n_factors: The length of Wb y.

    Returns:
        The model, not yet fitted.
    """
    return _published("fctsbn", n_hidden, order, {"n_factors": n_factors} | arguments)


def hmsbn(
    n_hidden: int | tuple[int, ...] = 100, order: int = 1, n_factors: int = 50, **arguments: Any
) -> SequenceModel:
    """The hidden Markov form of `fctsbn`, in which past frames reach neither the prior nor the emission.

    Args:
        n_hidden, order, n_factors, arguments: As for `fctsbn`.

    Returns:
        The model, not yet fitted.
    """
    return _published("hmsbn", n_hidden, order, {"n_factors": n_factors} | arguments)


def _published(name: str, n_hidden: int | tuple[int, ...], order: int, arguments: dict[str, Any]) -> SequenceModel:
    return SequenceModel(n_hidden, order=order, paper=name, **arguments)
