"""CSV files with a row for each box, such as the `labels.csv` of the TensorFlow tutorials, or for each image."""
