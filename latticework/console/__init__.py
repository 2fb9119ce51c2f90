"""What `verify` prints: progress, then witnesses and failures, and last a summary that fits one screen."""
