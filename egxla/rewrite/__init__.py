"""The rule language, its compiler to egglog, and saturation."""
