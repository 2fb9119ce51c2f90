"""Machines of the remedies for contention that are not runtimes: the fair queue, reducers and the sandbox.

Leases and validation are in `protocols`.
"""
