"""The mathematics: arrays in, arrays out. Only the names in `__all__` are public."""

from franchise.models.buffets import beta_process, hierarchical_indian_buffet, indian_buffet
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.processes import (
    chinese_restaurant,
    chinese_restaurant_franchise,
    stick_breaking,
)

__all__ = [
    "Concentration",
    "Hierarchy",
    "beta_process",
    "chinese_restaurant",
    "chinese_restaurant_franchise",
    "hierarchical_indian_buffet",
    "indian_buffet",
    "stick_breaking",
]
