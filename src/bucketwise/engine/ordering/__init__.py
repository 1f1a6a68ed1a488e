"""Elimination orders: widths, heuristics and search."""
