"""`find_races`: the user's own code under every schedule. The scheduler is in `proofs/schedules`."""
