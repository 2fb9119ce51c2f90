"""The one lifecycle of an operation and the one retry loop, which every runtime and adapter stands on."""
