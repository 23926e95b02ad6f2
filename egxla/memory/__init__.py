"""From optimized HLO to steps in an order, with every array at a known place in memory.

`dataflow` sees through tuples and aliases, `schedule` orders the steps, `copies` decides which arrays share a
buffer and copies where they cannot, and `assignment` gives each buffer its bytes.
"""
