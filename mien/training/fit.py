"""A whole fit, with its checkpoints and progress bars."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from coding.team import Team
from mien.data.randomness import Seed
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.training import checkpoints
from mien.training.defaults import Choices, training_settings
from mien.training.finalise import finalise
from mien.training.initialise import Start, initialise
from mien.training.sampler import further_starts, kept_moments
from mien.training.trainer import Trainer


@dataclass(frozen=True)
class Run:
    """What shapes a run but not its model. `emission` and `random_state` are as the user gave them."""

    emission: str
    random_state: Seed
    progress: bool
    checkpoint: Path | None
    resume: bool


def fit(corpus: Corpus, validation: Corpus | None, choices: Choices, run: Run) -> Fitted:
    """Initialise, train and finalise the model, and its sampler if it needs one."""
    team = Team.current()
    seed, path, states = team.seed(run.random_state), run.checkpoint, list[Any]()
    if path:
        settings: tuple = replace(choices, device=""), run.emission, None if run.random_state is None else seed
        settings += (choices.n_regimes,) * (choices.n_regimes > 0)
        fingerprint = checkpoints.fingerprint([corpus, validation] if validation else [corpus], settings)
        options = {name: getattr(choices, name) for name in ("long_memory", "holidays", "nonnegative", "gradient")}
        if run.resume and path.exists():
            seed, states = checkpoints.read_checkpoint(path, fingerprint, options)
    starts = [initialise(corpus, validation, choices, seed)]
    starts += further_starts(starts[0], choices, seed)
    trainers = [new_trainer(start, choices, seed, team) for start in starts]
    for trainer, state in zip(trainers, states):
        if trainer.can_restore(state[0]):
            trainer.restore(*state)
        else:
            message = f"part of {path} is from an earlier release's other network, and is trained afresh"
            warnings.warn(message, UserWarning, stacklevel=3)

    def after_check(trainer: Trainer) -> None:
        bar.set_postfix(elbo=trainer.progress.history[-1]["training"], refresh=False)
        bar.update(trainer.progress.step - bar.n)
        if path and team.leads:
            checkpoints.save_checkpoint(path, trainers, fingerprint, options)

    networks, hidden = [], not (run.progress and team.leads)
    for title, start, trainer in zip(("training", "training the sampler"), starts, trainers):
        total, done = trainer.settings.max_steps, trainer.progress.step
        with tqdm(desc=title, total=total, initial=done, unit="step", disable=hidden) as bar:
            trainer.run(after_check)
            networks.append(finalise(start, trainer))
            bar.total = bar.n
    if len(networks) > 1:
        networks[1].moments = kept_moments(networks[1], starts[1].taught, networks[0].gait)
        networks[0].sampler = networks[1]
    return networks[0]


def new_trainer(start: Start, choices: Choices, seed: int, team: Team) -> Trainer:
    pair = start.fitted.pair
    settings = training_settings(pair.shape, start.taught, choices, seed, start.is_sampler)
    settings = settings if start.learns_labels else replace(settings, alpha=0.0)
    return Trainer(pair, start.taught, start.spans, start.held_out, settings, team)
