"""Fast detectors. Every `Detector` in this folder is loaded, and checked against its definition."""
