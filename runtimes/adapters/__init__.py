"""The engine over state that lives in a store of another's making. It knows no framework."""
