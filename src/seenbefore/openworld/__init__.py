"""Beyond "unknown": find new classes, infer groups, and audit the examples."""
