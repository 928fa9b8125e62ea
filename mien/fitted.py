"""All that a fit of a sequence model leaves."""

from dataclasses import dataclass, field

import numpy as np

from mien.animation.figure import Figure
from mien.core.free_runs import FreeRuns
from mien.core.network import Network
from mien.core.plan import Plan
from mien.data.row_record import RowRecord
from mien.data.schema import Schema
from mien.labels.frame_labeller import FrameLabeller
from mien.motion.gait import Gait
from mien.series.alarms.ranges import Usual


@dataclass(frozen=True)
class Fitted:
    """A network, a labeller if there is one, and a generator."""

    network: Network
    generator: FreeRuns
    usual: Usual = field(default_factory=lambda: Usual.unknown(0))
    """The ranges that alarms start from."""
    plan: Plan = field(default_factory=lambda: Plan(()))
    training_rows: RowRecord = field(default_factory=lambda: RowRecord(*np.zeros((3, 0), np.uint64)))

    @property
    def schema(self) -> Schema:
        return self.network.schema

    @property
    def labeller(self) -> FrameLabeller | None:
        """It also serves the network as its guide over labels."""
        return self.network.labeller

    @property
    def gait(self) -> Gait | None:
        """For a figure that can travel."""
        return self.generator.gait if isinstance(self.generator, Figure) else None
