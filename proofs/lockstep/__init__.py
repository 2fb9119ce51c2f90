"""Runs real code in lock step with its machine. To add a pair, declare a `Refinement` in `drivers/`."""

from latticework.proofs.lockstep.pair import Divergence, perform

__all__ = ["Divergence", "perform"]
