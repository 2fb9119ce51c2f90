"""Where a command's files go. All of them are written by `runtimes/output.py`."""
