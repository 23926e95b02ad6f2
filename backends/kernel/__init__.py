"""The lowering of a fusion to a block program, which every back end prints."""
