"""Influence diagrams by number: the expected-utility bucket rule, and the solvers that search over policies."""
