"""A model and its point queries: the thin API, on which all else is built."""
