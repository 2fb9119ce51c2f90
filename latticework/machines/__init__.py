"""A user's own models and protocols: what is refused in them, and what is filled in."""
