"""The scheduler, and one solver for each method."""
