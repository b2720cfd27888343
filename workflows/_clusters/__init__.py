"""Clusters that franchise starts from a profile."""
