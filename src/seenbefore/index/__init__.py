"""A gallery file in use: the one reader, the predictor and the one refit."""
