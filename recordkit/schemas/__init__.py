"""Between a record's features and a Sample."""
