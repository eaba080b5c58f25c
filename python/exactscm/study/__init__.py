"""Simulation studies: an estimator against the exact truth."""
