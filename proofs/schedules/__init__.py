"""Real code under every schedule: the engine of `find_races`, and of the obligations about threads."""
