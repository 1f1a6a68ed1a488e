"""The executors that run programs."""
