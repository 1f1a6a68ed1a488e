"""The solvers that take a problem with many zeros as a weighted formula."""
