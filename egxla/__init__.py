"""A tensor compiler for HLO whose optimizations are rule files on an e-graph."""
