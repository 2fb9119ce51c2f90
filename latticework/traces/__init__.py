"""Reads trace files, and judges them against the catalogue."""
