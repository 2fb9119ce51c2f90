"""Pictures of witnesses, and the shell of a page. Everything here returns text and writes nothing."""
