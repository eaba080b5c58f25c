"""Statements about all the models of a graph."""
