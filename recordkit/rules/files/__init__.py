"""The rules about files as a whole, and about their framing."""
