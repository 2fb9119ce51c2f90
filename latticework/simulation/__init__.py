"""Measures what each level costs: scripted agents on the real runtimes, in virtual time."""
