"""How good a gallery is, where it fails, and the shape of its classes."""
