"""The one reader, the audit, and the one path from any input to any target."""
