"""What is claimed: the operation record, the anomalies and the levels."""
