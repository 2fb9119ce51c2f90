"""`make mutants`: does `verify` notice bugs that nobody thought of? See docs/verify.md."""
