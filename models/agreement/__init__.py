"""Machines for agreement among `n` agents, of which up to `f` may say anything."""
