"""Rows of evidence: each row's posterior, their likelihood, and its maximum."""
