import os

# Contracts are chosen as the cores and detectors are imported.
os.environ["LATTICEWORK_CONTRACTS"] = "1"
