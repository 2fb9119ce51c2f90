"""Finds the level of anybody's store, by driving the real thing through an adapter."""

from latticework.conformance.api import assert_conforms, conform, replay
from latticework.conformance.report import Conformance

__all__ = ["Conformance", "assert_conforms", "conform", "replay"]
