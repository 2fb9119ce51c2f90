"""Three engines that hold a detector against its definition, on histories that no machine need reach."""
