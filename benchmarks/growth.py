"""How waits grow with the input, and the longest ones. These need no data."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import command, show, timed

import mien

RNG = np.random.default_rng(0)
PEAK = """
import sys, mien, pandas
def megabytes(name):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(name)) / 1e3
read, before = mien.read_sequences, megabytes("VmRSS")
read(sys.argv[1])
print(megabytes("VmHWM") - before)
"""
SMALL_FIT = """
import mien, numpy
values = numpy.sin(numpy.arange(120) / 2) + numpy.random.default_rng(0).normal(size=120).cumsum() / 5
mien.SequenceModel(progress=False).fit([values])
"""


def columns(folder):
    with tempfile.TemporaryDirectory() as scratch:
        path, seconds = Path(scratch) / "wide.csv", {}
        for width in (400, 4000):
            pd.DataFrame(RNG.normal(size=(5, width))).add_prefix("x").to_csv(path, index=False)
            seconds[width] = timed(lambda: mien.read_sequences(path), 3)[1]
    show("400 and 4,000 columns", narrow_s=seconds[400], wide_s=seconds[4000], ratio=seconds[4000] / seconds[400])


def channels(folder):
    def start(width):
        data = [RNG.normal(size=(300, width)).cumsum(0)]
        return timed(lambda: mien.SequenceModel(max_steps=0, progress=False).fit(data), 2)[1]

    narrow, wide = start(30), start(300)
    show("30 and 300 channels of 300 frames", narrow_s=narrow, wide_s=wide, ratio=wide / narrow)


def rows(folder):
    """Memory is the peak above that of the imports, on Linux."""
    numbers = pd.DataFrame(RNG.normal(size=(10**6, 7)).round(4)).add_prefix("x")
    tables = {
        "dates": numbers.assign(time=pd.date_range("2020", periods=10**6, freq="s")),
        "seconds, ids, labels and gaps": numbers.mask(RNG.random(numbers.shape) < 0.01).assign(
            time=(np.arange(10**6) % 10**4 / 100),
            id=np.arange(10**6) // 10**4,
            label=np.array(["walk", "run", "sit"])[np.arange(10**6) // 3000 % 3],
        ),
    }
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "long.csv"
        for name, table in tables.items():
            table.to_csv(path, index=False)
            ours, theirs = (timed(lambda read=read: read(path), 3)[1] for read in (mien.read_sequences, pd.read_csv))
            peak, size = float(subprocess.check_output([sys.executable, "-c", PEAK, path])), path.stat().st_size / 1e6
            show(f"a million rows with {name}", seconds=ours, of_pandas=ours / theirs, mb=size, of_size=peak / size)


def widest(folder):
    data = [RNG.normal(size=(200, 4000)).cumsum(0)]
    show("4,000 channels of 200 frames", seconds=timed(lambda: mien.SequenceModel(progress=False).fit(data))[1])


def first_fit(folder):
    with tempfile.TemporaryDirectory() as scratch:
        empty = os.environ | {"NUMBA_CACHE_DIR": scratch}
        first, second = (
            timed(lambda: subprocess.run([sys.executable, "-c", SMALL_FIT], env=empty, check=True))[1] for _ in range(2)
        )
    show("a small table", first_s=first, second_s=second)


def many_ids(folder):
    """Thirteen weeks ahead for 3,000 series of two years."""
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2023-01-01", periods=104, freq="W")
    wanders = 0.05 * rng.normal(size=(3000, 104)).cumsum(1) + 0.1 * rng.normal(size=(3000, 104))
    sales = rng.lognormal(3, 1, (3000, 1)) * (1 + 0.2 * np.sin(np.arange(104) * np.pi / 26)) * np.exp(wanders)
    ids = np.arange(3000).repeat(104).astype(str)
    table = pd.DataFrame({"id": ids, "date": np.tile(weeks, 3000), "y": sales.ravel()})
    model = mien.SequenceModel(max_steps=60, random_state=0, progress=False).fit(table[: 200 * 104])
    model.forecast(table[:208], 13, as_frame=True)
    show("3,000 ids", seconds=timed(lambda: model.forecast(table, 13, as_frame=True))[1])


def surprise(folder):
    waves = np.sin(np.arange(22_000)[:, None] / np.arange(3, 8))
    for name, noise in (("Gaussian", RNG.normal(size=waves.shape)), ("spiky", RNG.standard_t(3, waves.shape))):
        values = waves + 0.2 * noise
        model = mien.SequenceModel(max_steps=200, random_state=0, progress=False).fit([values[:2000]])
        start = time.process_time()
        model.surprise([values[2000:]])
        show(f"20,000 {name} frames of 5 channels", cpu_seconds=time.process_time() - start)


if __name__ == "__main__":
    command([columns, channels, rows, widest, first_fit, many_ids, surprise])
