"""Arithmetic on probabilities and means: `m.evaluate`."""
