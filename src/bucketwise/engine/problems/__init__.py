"""What a query asks of the engine, and the passes that reduce it."""
