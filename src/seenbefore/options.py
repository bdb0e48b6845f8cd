"""The words that options take. It loads nothing, so that `--help` is quick."""

AUTOMATIC = "auto"
DEVICES = (AUTOMATIC, "cpu", "cuda")
