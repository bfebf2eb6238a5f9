"""`recordkit pack`: images and labels -> rules -> .rec and .idx."""
