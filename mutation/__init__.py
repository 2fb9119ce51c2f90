"""`make mutants`: does `verify` notice bugs that nobody thought of? See docs/mutants.md."""
