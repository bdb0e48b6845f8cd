"""Files to pixels: decode, augment, and recognise duplicates."""
