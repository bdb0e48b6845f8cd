"""The HTTP API and the review page: a thin layer over `Gallery`."""
