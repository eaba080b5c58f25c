"""The measures from data, with intervals."""
