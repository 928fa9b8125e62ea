"""A whole fit, with its checkpoints and progress bars."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from coding.team import Team
from mien.animation.figure import Figure
from mien.animation.moments.runs import MomentRuns
from mien.core.defaults import FEWEST_LEVEL_STEPS, Choices, training_settings
from mien.core.free_runs import FreeRuns
from mien.core.network import Network
from mien.core.trainer import Trainer
from mien.data.local_clock import on_wall_clock
from mien.data.randomness import Seed
from mien.data.row_record import RowRecord
from mien.data.sequences import Layout, Sequences
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.motion.cleaning import with_cycles_repeated, without_still_ends
from mien.motion.gait import Gait
from mien.series.alarms.ranges import Usual
from mien.series.level_runs import LevelRuns
from mien.series.openings import simulated_openings
from mien.series.rules import choose_schema
from mien.storage.checkpoints import Checkpoint, State
from mien.training import units
from mien.training.finalise import as_trained, finalise
from mien.training.initialise import Start, initialise
from mien.training.planning import plan_of
from mien.training.published import published_schema, published_settings, published_start
from mien.training.sampler import kept_moments, motion_starts

# Pyro keeps one stack of handlers for the whole process, so fits in several threads take turns.
ONE_AT_A_TIME = threading.RLock()
MOST_FOR_ONE_THREAD = 32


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
    with ONE_AT_A_TIME, _threads_for(data.n_channels):
        schema = (published_schema if choices.paper else choose_schema)(data, choices, run.emission)
        held_out = Corpus(on_wall_clock(validation(schema.layout)), schema) if validation else None
        return replace(_train(Corpus(data, schema), held_out, choices, run), training_rows=training_rows)


def _train(corpus: Corpus, validation: Corpus | None, choices: Choices, run: Run) -> Fitted:
    """Initialise, train and finalise the model, and its sampler if it needs one."""
    team = Team.current()
    seed = team.seed(run.random_state)
    checkpoint = None
    states = list[State]()
    if run.checkpoint:
        settings = asdict(choices) | {"emission": run.emission, "seed": None if run.random_state is None else seed}
        del settings["device"]
        checkpoint = Checkpoint(run.checkpoint, [corpus, validation] if validation else [corpus], settings)
        if run.resume and run.checkpoint.exists():
            seed, states = checkpoint.read()
    starts = [(published_start if choices.paper else initialise)(corpus, validation, choices, seed)]
    gait, further = motion_starts(starts[0], choices, seed)
    starts += further
    trainers = [new_trainer(start, choices, seed, team) for start in starts]
    why_units = units.why_untried(starts[0], trainers[0], choices)
    # A checkpoint that has the units is past their trial.
    if not why_units and not (states and trainers[0].can_restore(states[0][0])):
        chosen = units.after_trial(starts[0], trainers[0])
        if chosen is not starts[0]:
            starts[0] = chosen
            trainers[0] = new_trainer(chosen, choices, seed, team)
            why_units = units.LEFT_OUT
    plan = plan_of(starts, trainers[0].settings, choices, run.emission, why_units or units.KEPT)
    for trainer, state in zip(trainers, states):
        if trainer.can_restore(state[0]):
            trainer.restore(*state)
        else:
            message = f"part of {run.checkpoint} is from an earlier release's other network, and is trained afresh"
            warnings.warn(message, UserWarning, stacklevel=3)

    def after_check(trainer: Trainer) -> None:
        bar.set_postfix(elbo=trainer.progress.history[-1]["training"], refresh=False)
        bar.update(trainer.progress.step - bar.n)
        if checkpoint and team.leads:
            checkpoint.save(trainers)

    networks = []
    hidden = not (run.progress and team.leads)
    for title, start, trainer in zip(("training", "training the sampler"), starts, trainers):
        total, done = trainer.settings.max_steps, trainer.progress.step
        with tqdm(desc=title, total=total, initial=done, unit="step", disable=hidden) as bar:
            trainer.run(after_check)
            networks.append((as_trained if choices.paper else finalise)(start, trainer))
            bar.total = bar.n
    generator = _generator_of(networks, starts, gait, seed)
    return Fitted(networks[0], generator, Usual.of(corpus), plan)


def _generator_of(networks: list[Network], starts: list[Start], gait: Gait | None, seed: int) -> FreeRuns:
    network = networks[0]
    if len(networks) > 1:
        return MomentRuns(network, networks[1], gait, kept_moments(networks[1], starts[1].taught, gait))
    if network.schema.layout.kind == "motion":
        return Figure(network, None, gait)
    if network.schema.level:
        return LevelRuns(network, *simulated_openings(starts[0].corpus, np.random.default_rng(seed)))
    return FreeRuns(network)


def new_trainer(start: Start, choices: Choices, seed: int, team: Team) -> Trainer:
    pair = start.network.pair
    if choices.paper:
        return Trainer(
            pair, start.taught, start.spans, start.held_out, published_settings(start.taught, choices, seed), team
        )
    settings = training_settings(pair.shape, start.taught, start.job, choices, seed, start.is_sampler)
    if not len(start.held_out[1]) and choices.max_steps is None and not start.is_sampler:
        # With too little data to hold any out, nothing would say when to stop.
        settings = replace(settings, max_steps=min(settings.max_steps, FEWEST_LEVEL_STEPS))
    settings = replace(settings, has_idle_unit=start.has_idle_unit)
    settings = settings if start.learns_labels else replace(settings, alpha=0.0)
    return Trainer(pair, start.taught, start.spans, start.held_out, settings, team)


@contextmanager
def _threads_for(n_channels: int) -> Iterator[None]:
    """Small steps gain nothing from a second thread, and wait for it whenever another program takes its core."""
    before = torch.get_num_threads()
    count = 1 if n_channels <= MOST_FOR_ONE_THREAD else before
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)
