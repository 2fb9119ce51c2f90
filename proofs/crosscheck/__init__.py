"""Holds the translator to CPython, on random definitions, histories and runs."""
