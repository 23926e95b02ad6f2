"""The back ends, and the lowering that they share."""
