"""Teaching the prior to recover from its own free runs.

Training shows the prior only the hidden states of real frames. A free run leaves those, at a
clip's end or when the style changes, and may then freeze or keep the old style's gait. Here
chains run free, and each learns to do next what the most similar real moment of its style did.
"""

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch import Generator, Tensor

from guides import Pair
from mien.data.windows import Corpus, label_runs, tiles_by_label
from mien.motion.cleaning import moving
from ppl_models.layers import CENTRE, bernoulli_log_prob, pushed, units_and_pasts
from ppl_models.site import uniform

N_FRAMES = 12_000
N_DRAWS = 4
# The first chains are upset now and then. The others are left alone, to find where a long run gets stuck.
N_CHAINS, N_UPSET, N_REAL = 80, 32, 320
SWITCH_RATE = 0.02
# Samples start from a blank past. From there some would settle into the cycle with every unit flipped, which the
# prior sustains almost as well as the real one. So chains are blanked, and flipped, at this rate.
UPSET_RATE = 0.005
LEARNING_RATE = 4e-3
COMPARED_FRAMES = 6
TOLL, TOLL_REACH = 0.12, 21
# In frames. A clip's last ones lead nowhere, so they hand over to a like moment in the first quarter of a clip.
ENDING = 12
# Nothing in the units tells how long a pause has lasted, so each of its frames leads this far towards its end.
IMPATIENCE = 0.12


class Moments:
    """Real frames: each layer's past, the states that followed, and the side information."""

    @torch.no_grad()
    def __init__(self, pair: Pair, corpus: Corpus, generator: Generator) -> None:
        runs, shape = np.concatenate(label_runs(corpus, corpus.whole())), pair.shape
        spans = tiles_by_label(corpus, runs, 1024, N_FRAMES)
        batch = corpus.batch(pair.model, spans)
        hidden = pair.guide.draw(batch, pair.guide.noise(batch, (N_DRAWS, *batch.shape), generator))
        time = torch.arange(batch.mask.shape[1], device=hidden.device)
        real = batch.mask & (time >= min(shape.order, int(batch.mask.sum(1).max()) - 1))
        self.shape, self.side = shape, batch.side.expand(*batch.mask.shape, -1)[real]
        self.pasts = [past[:, real] for past in units_and_pasts(hidden, batch, shape)[1][1:]]
        self.following = pair.guide.logits(hidden, batch).sigmoid().mean(0)[real]
        self.keys = self._key([past.mean(0) for past in self.pasts], self.side)
        self.visits = np.zeros(len(self.keys))
        lengths = batch.mask.sum(1, keepdim=True)
        left, lengths = (lengths - time)[real], lengths.expand_as(real)[real]
        ending = left <= (lengths // 6).clamp(max=ENDING)
        early = ~ending & (lengths - left <= (lengths // 4).clamp(min=30))
        walking = [moving(corpus.arrays[row][start:stop], corpus.schema.layout) for row, start, stop in spans]
        resumed = _next_true(np.concatenate(walking)[real[batch.mask].numpy(force=True)])
        self.following.lerp_(self.following[resumed], IMPATIENCE)
        if early.any():
            self.following[ending] = self.following[early][_nearest(self.keys[ending], self.keys[early])]

    def _key(self, pasts: list[Tensor], side: Tensor) -> Tensor:
        recent = [past[:, -COMPARED_FRAMES * size :] for past, size in zip(pasts, self.shape.n_hidden)]
        n_labels = 1 + self.shape.n_classes
        return torch.cat([*recent, 30 * side[:, :n_labels], 3 * side[:, n_labels:]], 1)

    def next_states(self, pasts: list[Tensor], side: Tensor) -> Tensor:
        """What followed the nearest moments. Each visit makes its stretch seem farther, so no part is skipped."""
        tolls = self.keys.new_tensor(TOLL * uniform_filter1d(self.visits, TOLL_REACH))
        nearest = _nearest(self._key(pasts, side), self.keys, tolls)
        self.visits += np.bincount(nearest.numpy(force=True), minlength=len(tolls)) * len(tolls) / len(nearest)
        return self.following[nearest]


def _next_true(flags: np.ndarray) -> np.ndarray:
    """For each place, the first one from there on whose flag is set, or else the last."""
    places = np.flatnonzero(np.r_[flags[:-1], True])
    return places[np.searchsorted(places, np.arange(len(flags)))]


def _nearest(queries: Tensor, keys: Tensor, tolls: Tensor | float = 0.0) -> Tensor:
    return torch.addmm(keys.square().sum(1) + tolls, queries, keys.T, alpha=-2).argmin(1)


def rehearse(pair: Pair, corpus: Corpus, n_steps: int, seed: int) -> None:
    """Change the prior of a model that does not read past frames. Every frame of `corpus` has a label."""
    generator, rng = Generator().manual_seed(seed), np.random.default_rng(seed)
    real, prior, sizes = Moments(pair, corpus, generator), pair.model.prior, pair.shape.n_hidden
    optimiser = torch.optim.Adam(prior.parameters(), fused=True)
    rows = np.linspace(0, len(real.side) - 1, N_CHAINS).astype(int)[rng.permutation(N_CHAINS)]
    pasts, side = [past[0, rows] for past in real.pasts], real.side[rows]
    for step in range(n_steps):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 20, 1 - step / n_steps)
        rows = rng.integers(len(real.side), size=N_REAL)
        targets = torch.cat([real.next_states(pasts, side), real.following[rows]])[:, None]
        inputs = [torch.cat([own, past[step % N_DRAWS, rows]])[:, None] for own, past in zip(pasts, real.pasts)]
        sides = torch.cat([side, real.side[rows]])[:, None]
        logits = prior.logits_given([sides, *inputs], [sides, *(targets - CENTRE).split(sizes, -1)], sides)
        optimiser.zero_grad()
        (-bernoulli_log_prob(logits, targets).sum(-1).mean()).backward()
        optimiser.step()
        with torch.no_grad():
            noise = uniform((N_CHAINS, 1, sum(sizes)), side, generator)
            drawn = prior.draw_given([side, *(past[:, None] for past in pasts)], side[:, None], noise)
            pasts = [pushed(past, now[:, 0]) for past, now in zip(pasts, drawn)]
            kept = side.new_tensor(rng.choice([0, -1, 1], (N_UPSET, 1), p=[UPSET_RATE, UPSET_RATE, 1 - 2 * UPSET_RATE]))
            for past in pasts:
                past[:N_UPSET] *= kept
            switching = np.flatnonzero(rng.random(N_UPSET) < SWITCH_RATE)
            side[switching] = real.side[rng.integers(len(real.side), size=len(switching))]
    optimiser.zero_grad()
