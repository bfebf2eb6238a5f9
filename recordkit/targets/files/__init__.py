"""The targets that write each image as a file of its own."""
