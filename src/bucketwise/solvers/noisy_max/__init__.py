"""Maximising over the parents of wide noisy-OR and noisy-MAX tables."""
