"""The code that ships: protocol cores, stores, effects, detectors and framework adapters."""
