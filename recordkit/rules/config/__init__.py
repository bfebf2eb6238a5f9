"""A trainer's configuration file, and whether the records are what it says."""
