"""The deciding cores: pure functions, one file per mechanism, the same for every store."""
