"""Views to scores and a decision: the scorers, and how a gallery tunes and calibrates itself."""
