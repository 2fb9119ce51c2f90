"""What the lock step leaves out, as it takes one step at a time: retries, waits, faults and upkeep."""
