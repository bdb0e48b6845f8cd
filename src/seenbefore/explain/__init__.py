"""Show where in an image a decision came from."""
