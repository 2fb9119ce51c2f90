"""How Z3 and TLC are asked about the machines of agreement."""
