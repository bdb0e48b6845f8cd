"""Find new classes in a pile of images, and faults in a gallery's own classes."""
