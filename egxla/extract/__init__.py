"""Choosing a program from the e-graph."""
