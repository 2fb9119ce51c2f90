"""Each `Refinement` declared in this folder gets its `refines` obligations."""
