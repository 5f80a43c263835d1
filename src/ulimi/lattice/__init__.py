"""Lattices: the graph, its posteriors and expected n-gram counts, and its file formats.

Most modules here import Numba, so the rest of Ulimi imports them only when it has a lattice.
"""
