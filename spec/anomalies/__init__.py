"""One file per anomaly. Every file in this folder is loaded."""
