"""The models that `verify` checks. Each `Model` that a file here has a name for is found."""
