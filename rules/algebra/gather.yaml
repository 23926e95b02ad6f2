# Gathers that are slices or broadcasts. A gather clamps each window into the array, as a dynamic slice does.

- rule: gather-of-one-window
  match: gather(x, indices, start_index_map=d, slice_sizes=sizes)
  let:
    vector: reshape(indices, shape=(len(d),))
  when: root.size > 0 and indices.size == len(d) > 0
  to: >
    reshape(dynamic_slice(x, *[
      reshape(slice(vector, slice=[(n, n + 1) for n in positions([dim], d)]), shape=()) if dim in d
      else splat(0, shape=(), dtype=indices.dtype)
      for dim in range(x.rank)], dynamic_slice_sizes=sizes))

- rule: gather-at-one-place               # every index clamps to the same start
  match: gather(x, indices, start_index_map=d, offset_dims=offsets, slice_sizes=sizes, operand_batching_dims=())
  let:
    place: known_window(x, sizes, [indices if dim in d else None for dim in range(x.rank)])
  when: root.size > 0 and place is not None
  to: broadcast(reshape(slice(x, slice=place), shape=compose(root.dims, offsets)), dimensions=offsets)

- rule: gather-at-even-steps
  for: {op: [constant, iota]}
  match: gather(x, indices := op(), start_index_map=d, slice_sizes=sizes, operand_batching_dims=())
  let:
    steps: progression(indices, x.dims[d[0]])
    rows: slice(x, slice=[steps if dim in d else (0, size) for dim, size in enumerate(sizes)])
    order: operand_order(root, root.offset_dims, root.collapsed_slice_dims, d[0])
  when: len(d) == 1 and sizes[d[0]] == 1 and steps
  to: transpose(reshape(rows, shape=compose(root.dims, order)), dimensions=inverse(order))

- rule: gather-of-one-value
  match: gather(broadcast(x, dimensions=()), indices)
  to: broadcast(x, dimensions=[])
