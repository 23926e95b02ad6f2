"""The built-in device files."""
