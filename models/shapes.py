"""The shapes of `spec`, which the machines' states and arguments have too."""

from latticework.spec.shapes import MapOf, OptionalOf, RecordOf, SequenceOf, SetOf, Shape, choices, shape_of

__all__ = ["MapOf", "OptionalOf", "RecordOf", "SequenceOf", "SetOf", "Shape", "choices", "shape_of"]
