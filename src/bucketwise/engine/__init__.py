"""From a problem to a program, and from a program to its outcome. Nothing here searches."""
