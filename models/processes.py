"""Draws from the Dirichlet process and its hierarchy, with no truncation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Seed = int | np.random.Generator | None


class Franchise(NamedTuple):
    """For each restaurant, an array over its customers. Both kinds count from 0 as they appear."""

    tables: list[np.ndarray]  # numbered within the restaurant
    dishes: list[np.ndarray]  # numbered across the franchise


def stick_breaking(concentration: float, size: int, *, seed: Seed = None) -> np.ndarray:
    """Draw the weights of a Dirichlet process.

    Each weight is a Beta(1, concentration) share of what those before it left.

    Args:
        concentration: A larger one gives more and smaller weights.
        size: How many weights to draw.
        seed: The same seed gives the same draws.

    Returns:
        The first `size` weights. The rest of the stick is 1 minus their sum.

    Example:
        >>> franchise.models.stick_breaking(2.0, 10, seed=0).shape
        (10,)
    """
    check(concentration, size)
    log_kept = -np.random.default_rng(seed).standard_exponential(size) / concentration
    return -np.expm1(log_kept) * np.exp(np.cumsum(log_kept) - log_kept)


def chinese_restaurant(concentration: float, customers: int, *, seed: Seed = None) -> np.ndarray:
    """Seat the customers of one restaurant.

    Customer i opens a table with probability concentration / (concentration + i), and otherwise
    joins an earlier customer chosen at random.

    Args:
        concentration: A larger one gives more tables.
        customers: How many there are.
        seed: The same seed gives the same draws.

    Returns:
        Each customer's table. Tables are numbered from 0 as they open.

    Example:
        >>> tables = franchise.models.chinese_restaurant(2.0, 100, seed=0)
    """
    check(concentration, customers)
    arrival = np.arange(customers)
    choice = np.random.default_rng(seed).random(customers) * (concentration + arrival)
    opens = choice >= arrival
    host = np.where(opens, arrival, choice).astype(int)
    while not opens[host].all():
        host = host[host]
    return (np.cumsum(opens) - 1)[host]


def chinese_restaurant_franchise(
    alpha: float, gamma: float, customers: Sequence[int], *, seed: Seed = None
) -> Franchise:
    """Seat the customers of several restaurants, and give their tables dishes from one menu.

    The tables of all restaurants are the customers of one more, whose tables are the dishes.

    Args:
        alpha: The concentration of each restaurant.
        gamma: The concentration of the menu.
        customers: How many each restaurant has.
        seed: The same seed gives the same draws.

    Returns:
        `tables` and `dishes`. Each has an array for each restaurant, over its customers.

    Example:
        >>> tables, dishes = franchise.models.chinese_restaurant_franchise(1.0, 3.0, [50, 80])
    """
    rng = np.random.default_rng(seed)
    tables = [chinese_restaurant(alpha, size, seed=rng) for size in customers]
    firsts = np.cumsum([0, *(seats.max(initial=-1) + 1 for seats in tables)])
    menu = chinese_restaurant(gamma, firsts[-1], seed=rng)
    return Franchise(tables, [menu[first + at] for first, at in zip(firsts, tables, strict=False)])


def check(concentration: float, size: int, name: str = "concentration") -> None:
    if not 0 < concentration < np.inf:
        raise ValueError(f"a {name} must be positive and finite, not {concentration}")
    if size < 0:
        raise ValueError(f"a size cannot be negative, but is {size}")
