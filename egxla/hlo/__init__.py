"""HLO itself: shapes, ops, modules, and their text."""
