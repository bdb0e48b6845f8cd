"""Find the subjects in a scene: with a finder that is learnt from boxes, or a user's detector."""
