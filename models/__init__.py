"""Abstract state machines: the base machine, a guard per mechanism, a machine per protocol."""
