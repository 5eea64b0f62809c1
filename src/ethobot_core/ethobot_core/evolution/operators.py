"""Selection, crossover and mutation operators. Genomes are the rows of an array."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ethobot_core.evolution.checkpoint import Identity
from ethobot_core.types import Floats


class GeneBounds(NamedTuple):
    """Each gene's inclusive bounds, and whether it is an integer."""

    low: Floats
    high: Floats
    is_integer: NDArray[np.bool_]

    @classmethod
    def make_uniform(
        cls, count: int, low: float, high: float, *, is_integer: bool = False
    ) -> "GeneBounds":
        return cls(*(np.full(count, value) for value in (float(low), float(high), is_integer)))

    def sample_genomes(self, count: int, rng: Generator) -> Floats:
        """Draw `count` genomes uniformly within the bounds."""
        samples = rng.uniform(self.low, self.high + self.is_integer, (count, len(self.low)))
        return self.clip_genomes(np.where(self.is_integer, np.floor(samples), samples))

    def clip_genomes(self, genomes: Floats) -> Floats:
        """Round the integer genes and clip all genes to their bounds."""
        return np.clip(np.where(self.is_integer, np.rint(genomes), genomes), self.low, self.high)


class _Operator(Protocol):
    @property
    def identity(self) -> Identity | str:
        """The operator and its parameters in a checkpoint's fingerprint."""


class Selection(_Operator, Protocol):
    """Returns the indices of `count` parents, for `costs` sorted in ascending order."""

    def __call__(self, costs: Floats, count: int, rng: Generator) -> NDArray[np.int64]: ...


class Crossover(_Operator, Protocol):
    """Returns one child for each pair of rows of the parent arrays `first` and `second`."""

    def __call__(self, first: Floats, second: Floats, rng: Generator) -> Floats: ...


class Mutation(_Operator, Protocol):
    """Returns mutated genomes. `progress` is the completed fraction of the search, 0 to 1."""

    def __call__(
        self, genomes: Floats, bounds: GeneBounds, progress: float, rng: Generator
    ) -> Floats: ...


class TournamentSelection:
    """Selects each parent as the best of `size` random individuals."""

    def __init__(self, size: int = 3) -> None:
        self.size = size
        self.identity = Identity("Tournament", size=size)

    def __call__(self, costs: Floats, count: int, rng: Generator) -> NDArray[np.int64]:
        return np.asarray(rng.integers(len(costs), size=(count, self.size)).min(axis=1))


class StochasticUniformSelection:
    """Stochastic universal sampling with weights 1 / sqrt(rank), which is MATLAB's default."""

    identity = Identity("StochasticUniform")

    def __call__(self, costs: Floats, count: int, rng: Generator) -> NDArray[np.int64]:
        edges = np.cumsum(np.arange(1, len(costs) + 1) ** -0.5)
        pointers = (rng.random() + np.arange(count)) / count * edges[-1]
        return rng.permutation(np.searchsorted(edges[:-1], pointers))


class SinglePointCrossover:
    """Takes the first parent's genes before a random index, and the second's from there on."""

    identity = Identity("SinglePoint")

    def __call__(self, first: Floats, second: Floats, rng: Generator) -> Floats:
        count, length = first.shape
        cut_indices = rng.integers(1, max(length, 2), size=(count, 1))
        return np.where(np.arange(length) < cut_indices, first, second)


class UniformCrossover:
    """Takes each gene from either parent with equal probability (MATLAB's "scattered")."""

    identity = Identity("Scattered")

    def __call__(self, first: Floats, second: Floats, rng: Generator) -> Floats:
        return np.where(rng.random(first.shape) < 0.5, first, second)


class BlendCrossover:
    """BLX-α: draws each gene from the parents' interval, extended by `alpha` times its length."""

    def __init__(self, alpha: float = 0.3) -> None:
        self.alpha = alpha
        self.identity = Identity("Blend", beyond=alpha)

    def __call__(self, first: Floats, second: Floats, rng: Generator) -> Floats:
        return first + rng.uniform(-self.alpha, 1 + self.alpha, first.shape) * (second - first)


class UniformMutation:
    """Resamples each gene uniformly with probability `rate`."""

    def __init__(self, rate: float = 0.02) -> None:
        self.rate = rate
        self.identity = Identity("UniformMutation", rate=rate)

    def __call__(
        self, genomes: Floats, bounds: GeneBounds, progress: float, rng: Generator
    ) -> Floats:
        is_mutated = rng.random(genomes.shape) < self.rate
        return np.where(is_mutated, bounds.sample_genomes(len(genomes), rng), genomes)


class GaussianMutation:
    """Adds Gaussian noise to each gene with probability `rate`.

    The standard deviation starts at `scale` times the gene's range, and decreases linearly by the
    fraction `shrink` over the search. An integer gene changes by at least 1, because rounding
    would undo a smaller step.
    """

    def __init__(self, rate: float = 0.1, scale: float = 0.1, shrink: float = 0.0) -> None:
        self.rate, self.scale, self.shrink = rate, scale, shrink
        self.identity = Identity("GaussianMutation", rate=rate, scale=scale, shrink=shrink)

    def __call__(
        self, genomes: Floats, bounds: GeneBounds, progress: float, rng: Generator
    ) -> Floats:
        sd = self.scale * (1 - self.shrink * progress) * (bounds.high - bounds.low)
        steps = sd * rng.standard_normal(genomes.shape)
        steps = np.where(bounds.is_integer, np.sign(steps) * np.maximum(np.abs(steps), 1), steps)
        return np.where(rng.random(genomes.shape) < self.rate, genomes + steps, genomes)
