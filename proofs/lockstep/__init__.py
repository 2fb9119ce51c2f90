"""Runs a model's real code in lock step with its machine."""
