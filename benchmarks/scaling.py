"""More frames, more processes, and a GPU."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pyro
import torch
from datasets import command, show, timed

import mien
from coding.team import Team
from mien.data.sequences import as_sequences
from mien.training.planning import job_for
from mien.training.processes import joined

RNG = np.random.default_rng(0)


def more_frames(folder):
    """Memory is what NumPy allocates beyond the data; torch sees only pieces of a fixed size."""
    for n_sequences in (20, 200):
        data = RNG.standard_normal((n_sequences, 1000, 30), np.float32)
        tracemalloc.start()
        model = mien.SequenceModel(order=2, max_steps=20, progress=False).fit(data)
        model.score(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        show(
            f"{n_sequences},000 frames", seconds_a_pass=timed(lambda m=model, d=data: m.score(d))[1], peak_mb=peak / 1e6
        )


def _step(device, labelled=True, **options):
    """Milliseconds for a training step on ten styles of 69 channels, and for exchanging its gradients."""
    data = as_sequences(RNG.standard_normal((20, 300, 69)), [*range(10), *(range(10) if labelled else [None] * 10)])
    choices = mien.SequenceModel(order=6, autoregressive=False, device=device, **options)._choices()
    job = job_for(data, choices)
    trainer = job.starts(None, 0)[0].trainer(0, Team.current())
    gradients = torch.zeros(sum(parameter.numel() for parameter in trainer.parameters))
    with pyro.validation_enabled(False):
        seconds = np.median([timed(trainer.step)[1] for _ in range(60)])
    exchange = timed(lambda: trainer.team.total(gradients), 20)[1]
    return {"step_ms": 1e3 * seconds, "gradient_mb": 4e-6 * len(gradients), "exchange_ms": 1e3 * exchange}


def _jobs(device):
    yield "100 units", _step(device)
    yield "100 units, half unlabelled", _step(device, labelled=False)
    yield "400 units, half unlabelled", _step(device, labelled=False, n_hidden=400)
    images = RNG.integers(256, size=(3000, 32, 32, 3), dtype=np.uint8)
    model = mien.ImageClassifier(mien.ImageCoder(800, random_state=0, device=device))
    model.fit(images[:20], np.arange(20) % 10)
    yield "800 atoms, 3,000 images", {"seconds": timed(lambda: model.fit(images, np.arange(3000) % 10))[1]}


def one_rank(folder):
    """Run by `processes`."""
    with joined("cpu"):
        team = Team.current()
        for name, figures in _jobs("cpu"):
            if team.leads:
                show(f"{team.size} one-thread processes, {name}", **figures)


def processes(folder):
    for count in ("1", "2"):
        options = f"--standalone --local-addr 127.0.0.1 --nproc-per-node {count}".split()
        launch = [sys.executable, "-m", "torch.distributed.run", *options]
        subprocess.run([*launch, __file__, folder], env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)


def gpu(folder):
    if torch.cuda.is_available():
        torch.set_num_threads(2)
        for device in ("cpu", "cuda"):
            for name, figures in _jobs(device):
                show(f"{torch.cuda.get_device_name() if device == 'cuda' else 'two CPU threads'}, {name}", **figures)


if __name__ == "__main__":
    command([one_rank] if "RANK" in os.environ else [more_frames, processes, gpu])
