"""What a gallery chooses from its own examples: views, scorer and threshold."""
