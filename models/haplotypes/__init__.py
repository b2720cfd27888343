"""Chromosomes as mosaics of founder haplotypes, which populations share."""
