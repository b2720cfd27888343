"""Mixtures of Gaussians, alone or tied across groups."""
