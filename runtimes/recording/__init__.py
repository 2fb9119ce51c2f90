"""From what agents were seen to do, to a history. It knows no framework."""
