"""A whole fit, with its checkpoints and progress bars."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from coding.team import Team
from mien.data.local_clock import on_wall_clock
from mien.data.randomness import Seed
from mien.data.row_record import RowRecord
from mien.data.sequences import Layout, Sequences
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.motion.cleaning import with_cycles_repeated, without_still_ends
from mien.training import checkpoints
from mien.training.defaults import FEWEST_LEVEL_STEPS, Choices, training_settings
from mien.training.finalise import finalise
from mien.training.initialise import Start, initialise
from mien.training.sampler import further_starts, kept_moments
from mien.training.trainer import Trainer
from mien.training.transforms import choose_schema

# Pyro keeps one stack of handlers for the whole process, so fits in several threads take turns.
ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Run:
    """What shapes a run but not its model. `emission` and `random_state` are as the user gave them."""

    emission: str = "auto"
    random_state: Seed = 0
    progress: bool = False
    checkpoint: Path | None = None
    resume: bool = False


def fit(data: Sequences, validation: Callable[[Layout], Sequences] | None, choices: Choices, run: Run) -> Fitted:
    """Fit checked sequences. `validation` reads the data that says when to stop, with the model's layout."""
    training_rows = RowRecord.of(data)
    data = on_wall_clock(without_still_ends(with_cycles_repeated(data)))
    with ONE_AT_A_TIME:
        schema = choose_schema(data, choices, run.emission)
        held_out = Corpus(on_wall_clock(validation(schema.layout)), schema) if validation else None
        return replace(_train(Corpus(data, schema), held_out, choices, run), training_rows=training_rows)


def _train(corpus: Corpus, validation: Corpus | None, choices: Choices, run: Run) -> Fitted:
    """Initialise, train and finalise the model, and its sampler if it needs one."""
    team = Team.current()
    seed, path, states = team.seed(run.random_state), run.checkpoint, list[Any]()
    if path:
        settings: tuple = replace(choices, device=""), run.emission, None if run.random_state is None else seed
        settings += (choices.n_regimes,) * (choices.n_regimes > 0)
        fingerprint = checkpoints.fingerprint([corpus, validation] if validation else [corpus], settings)
        options = {name: getattr(choices, name) for name in ("long_memory", "holidays", "nonnegative", "gradient")}
        options["times"] = checkpoints.time_sum(corpus)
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
    if not len(start.held_out[1]) and choices.max_steps is None and not start.is_sampler:
        # With too little data to hold any out, nothing would say when to stop.
        settings = replace(settings, max_steps=min(settings.max_steps, FEWEST_LEVEL_STEPS))
    settings = settings if start.learns_labels else replace(settings, alpha=0.0)
    return Trainer(pair, start.taught, start.spans, start.held_out, settings, team)
