"""Comparing compiled code with the reference."""
