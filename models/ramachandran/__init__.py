"""Neighbor-dependent densities of backbone angles. Start reading at `model`."""
