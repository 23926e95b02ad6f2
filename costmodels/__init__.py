"""Models that price one kernel under one plan."""
