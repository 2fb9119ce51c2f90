"""What is claimed of a model because it is a row of the matrix. It depends on the anomalies of the run."""
