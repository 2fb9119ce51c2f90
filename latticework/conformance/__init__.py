"""Finds the level of anybody's store, by driving the real thing through an adapter."""

from latticework.conformance.api import Conformance, assert_conforms, conform, replay

__all__ = ["Conformance", "assert_conforms", "conform", "replay"]
