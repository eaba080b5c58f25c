"""Causal diagrams: their text, their walks and their layout."""
