"""What each trainer needs, and the rules that hold only for a trainer or a batch size."""
