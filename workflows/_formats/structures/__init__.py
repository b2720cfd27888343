"""Backbone angles from PDB and mmCIF files."""
