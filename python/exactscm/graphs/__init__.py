"""Causal diagrams: their text, their algorithms and their layout."""
