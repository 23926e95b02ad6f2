"""Shape rules: what an op gives, or why its operands and attributes do not fit.

A rule takes the operands' shapes by position. By keyword it takes the attributes, and the `dims` or `dtype` that
its op declares. Native code trusts whatever a rule lets through, so a rule checks everything.
"""
