"""Embeddings to scores: whitening, the scorers and patch matching."""
