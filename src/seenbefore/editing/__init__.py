"""The changes that users make to a gallery. Each ends in `index.refit`."""
