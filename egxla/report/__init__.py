"""Explanations: which rules are behind a result, why another is not, and which one is behind a wrong answer."""
