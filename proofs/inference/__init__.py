"""Finds the lemmas that make a claim inductive. Nothing here is trusted: the induction checks them."""
