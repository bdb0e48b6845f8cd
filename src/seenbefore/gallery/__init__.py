"""What can be done with a gallery. `facade.Gallery` is the only way in."""
