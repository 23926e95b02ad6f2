"""The demo, and the race against XLA. They run from a checkout, and are not installed."""
