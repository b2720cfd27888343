"""The mathematics: arrays in, arrays out. Only the names in `__all__` are public."""

from franchise.models.processes import (
    chinese_restaurant,
    chinese_restaurant_franchise,
    stick_breaking,
)

__all__ = ["chinese_restaurant", "chinese_restaurant_franchise", "stick_breaking"]
