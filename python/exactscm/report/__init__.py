"""What every report on the 18 measures shares, whether exact or estimated."""
