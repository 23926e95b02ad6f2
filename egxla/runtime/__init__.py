"""Thunks and executables."""
