"""Estimates of sums that are too wide to eliminate, by sequential Monte Carlo over weighted mini-buckets."""
