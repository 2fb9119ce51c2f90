"""For each piece of real code, how a machine's steps are performed on it."""
