"""Families of obligations. Every module here has `derive(plan)`, which yields its own."""
