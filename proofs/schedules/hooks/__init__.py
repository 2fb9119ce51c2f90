"""Where a scenario meets the scheduler. Each module has an `install`, which patches one family of things."""
