"""The engines behind proofs/obligations/effects.py: what is checked of the outbox machine, and how."""
