"""Runs Python definitions and machines on symbolic values. Loads no solver."""
