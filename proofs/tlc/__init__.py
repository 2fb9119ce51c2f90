"""The TLC engine: runs TLA+ through the model checker, and ties what it finds to the Python machines."""
