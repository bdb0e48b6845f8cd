"""Files to pixels: find, decode and alter images."""
