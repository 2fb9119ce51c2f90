"""What can be said about a model. Each kind of claim knows how to put itself to each engine."""
