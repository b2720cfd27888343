"""Segments that images share."""
