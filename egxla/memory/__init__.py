"""From optimized HLO to a schedule and buffers."""
