"""From a problem to a program that knows its cost."""
