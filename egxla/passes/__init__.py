"""The transformations that are no equation."""
