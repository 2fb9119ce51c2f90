"""The Z3 engines: bounded model checking over circuits, and induction over first-order formulas."""
