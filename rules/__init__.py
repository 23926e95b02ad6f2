"""The built-in rule files, by topic, and the helpers that they call."""
