"""Draws from the beta process and its hierarchy."""

from collections.abc import Sequence

import numpy as np

from franchise.models.processes import Seed, check, chinese_restaurant


def beta_process(
    mass: float, concentration: float, customers: int, *, seed: Seed = None
) -> np.ndarray:
    """Draw the probabilities of the features that the first customers of a buffet try.

    Customer i, from 0, brings Poisson(mass · concentration / (concentration + i)) of them, each
    Beta(1, concentration + i). The rest hold mass · concentration / (concentration + customers).

    Args:
        mass: The mean number of features that a customer has.
        concentration: A larger one gives more and rarer features.
        customers: How many there are.
        seed: The same seed gives the same draws.

    Returns:
        Each feature's probability.

    Example:
        >>> probabilities = franchise.models.beta_process(5.0, 1.0, 100, seed=0)
    """
    rng = np.random.default_rng(seed)
    return rng.beta(1, concentration + _founders(rng, mass, concentration, customers))


def indian_buffet(
    mass: float, concentration: float, customers: int, *, seed: Seed = None
) -> np.ndarray:
    """Draw which features each customer has.

    Customer i takes a feature that n others took with probability n / (concentration + i), and has
    Poisson(mass) features in all.

    Args:
        mass: The mean number of features that a customer has.
        concentration: A larger one gives more and rarer features.
        customers: How many there are.
        seed: The same seed gives the same draws.

    Returns:
        (customer, feature) booleans, with features in the order in which they are first tried.

    Example:
        >>> len(franchise.models.indian_buffet(5.0, 1.0, 100, seed=0))
        100
    """
    rng = np.random.default_rng(seed)
    first, arrival = _founders(rng, mass, concentration, customers), np.arange(customers)[:, None]
    later = rng.random((customers, len(first))) < rng.beta(1, concentration + first)
    return (arrival == first) | (later & (arrival > first))


def hierarchical_indian_buffet(
    alpha: float, mass: float, concentration: float, customers: Sequence[int], *, seed: Seed = None
) -> list[np.ndarray]:
    """Draw which features each customer has, in groups that share the features.

    A group has a feature with probability Beta(α · b, α · (1 − b)), where b is its probability in a
    beta process. So for each feature a group is a Chinese restaurant, whose tables each say yes
    with probability b.

    Args:
        alpha: How closely each group follows the shared probabilities.
        mass: The mean number of features that a customer has.
        concentration: A larger one gives more and rarer features.
        customers: How many each group has.
        seed: The same seed gives the same draws.

    Returns:
        Each group's (customer, feature) booleans, over the features that any group has.

    Example:
        >>> first, second = franchise.models.hierarchical_indian_buffet(2.0, 5.0, 1.0, [50, 80])
    """
    rng = np.random.default_rng(seed)
    check(alpha, min(customers, default=0))
    # No feature has more tables than there are customers, so that many visit the shared buffet.
    answers = indian_buffet(mass, concentration, sum(customers), seed=rng)
    edges = np.cumsum([0, *customers])
    taken = np.zeros_like(answers)
    for k in range(answers.shape[1]):
        for first, size in zip(edges, customers, strict=False):
            tables = chinese_restaurant(alpha, size, seed=rng)
            taken[first : first + size, k] = answers[first + tables, k]
    taken = taken[:, taken.any(0)]
    return [taken[first : first + size] for first, size in zip(edges, customers, strict=False)]


def _founders(rng: np.random.Generator, mass: float, concentration: float, size: int) -> np.ndarray:
    """The customer who first tries each feature."""
    check(mass, size, "mass")
    check(concentration, size)
    arrival = np.arange(size)
    return np.repeat(arrival, rng.poisson(mass * concentration / (concentration + arrival)))
