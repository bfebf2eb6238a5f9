"""What each command does, as a function that the command line and Python both call."""
