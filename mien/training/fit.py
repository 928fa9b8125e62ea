"""A whole fit, with its checkpoints and progress bars."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from coding.team import Team
from mien.core.jobs import Job
from mien.core.plan import Choices
from mien.core.trainer import Trainer
from mien.data.local_clock import on_wall_clock
from mien.data.randomness import Seed
from mien.data.row_record import RowRecord
from mien.data.sequences import Layout, Sequences
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.motion.cleaning import with_cycles_repeated, without_still_ends
from mien.series.alarms.ranges import Usual
from mien.storage.checkpoints import Checkpoint, State, can_restore, restore
from mien.training import units
from mien.training.planning import job_for, plan_of

# Pyro keeps one stack of handlers for the whole process, so fits in several threads take turns.
ONE_AT_A_TIME = threading.RLock()
MOST_FOR_ONE_THREAD = 32


@dataclass(frozen=True)
class Run:
    """What shapes a run but not its model. `random_state` is as the user gave it."""

    random_state: Seed = 0
    progress: bool = False
    checkpoint: Path | None = None
    resume: bool = False


def fit(data: Sequences, validation: Callable[[Layout], Sequences] | None, choices: Choices, run: Run) -> Fitted:
    """Fit checked sequences. `validation` reads the data that says when to stop, with the model's layout."""
    training_rows = RowRecord.of(data)
    data = on_wall_clock(without_still_ends(with_cycles_repeated(data)))
    with ONE_AT_A_TIME, _threads_for(data.n_channels):
        job = job_for(data, choices)
        held_out = Corpus(on_wall_clock(validation(job.schema.layout)), job.schema) if validation else None
        return replace(_train(job, held_out, run), training_rows=training_rows)


def _train(job: Job, validation: Corpus | None, run: Run) -> Fitted:
    """Start, train and finalise each of the job's networks."""
    corpus = job.corpus
    team = Team.current()
    seed = team.seed(run.random_state)
    checkpoint = None
    states = list[State]()
    if run.checkpoint:
        settings = asdict(job.choices) | {"seed": None if run.random_state is None else seed}
        del settings["device"]
        checkpoint = Checkpoint(run.checkpoint, [corpus, validation] if validation else [corpus], settings)
        if run.resume and run.checkpoint.exists():
            seed, states = checkpoint.read()
    starts = job.starts(validation, seed)
    trainers = [start.trainer(seed, team) for start in starts]
    why_units = units.why_untried(starts[0], trainers[0])
    # A checkpoint that has the units is past their trial.
    if not why_units and not (states and can_restore(trainers[0], states[0][0])):
        chosen = units.after_trial(starts[0], trainers[0])
        if chosen is not starts[0]:
            starts[0] = chosen
            trainers[0] = chosen.trainer(seed, team)
            why_units = units.LEFT_OUT
    plan = plan_of(starts[0], trainers[0].settings, why_units or units.KEPT)
    for trainer, state in zip(trainers, states):
        if can_restore(trainer, state[0]):
            restore(trainer, *state)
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
            networks.append(start.job.finalise(start, trainer))
            bar.total = bar.n
    return Fitted(networks[0], starts[0].job.generator(networks, starts, seed), Usual.of(corpus), plan)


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
