# Scatters that are slice updates, or that need not run. A scatter drops a window that is out of range, where a gather
# or an update would clamp it.

- rule: scatter-of-one-window             # a window that does not fit writes back what was there
  match: scatter(x, indices, updates, scatter_dims_to_operand_dims=d, to_apply=f)
  let:
    sizes: window_sizes(root, updates)
    vector: reshape(indices, shape=(len(d),))
    room: >
      concatenate(*[splat(min(x.dims[dim] - sizes[dim], highest(indices.dtype)), shape=(1,), dtype=indices.dtype)
                    for dim in d], dimensions=[0])
    inside: >
      reduce(compare(clamp(splat(0), vector, room), vector, direction="EQ"), splat(True),
             dimensions=[0], to_apply=reducer("and", pred))
    old: >
      gather(x, vector, start_index_map=d, index_vector_dim=0, slice_sizes=sizes,
             offset_dims=range(x.rank), collapsed_slice_dims=[])
  when: reducer_op(f) == "replace" and x.size > 0 and indices.size == len(d) > 0
  to: >
    dynamic_update_slice(
      x,
      select(broadcast(inside, dimensions=[], shape=sizes), reshape(updates, shape=sizes), old),
      *[reshape(slice(vector, slice=[(n, n + 1) for n in positions([dim], d)]), shape=()) if dim in d
        else splat(0, shape=(), dtype=indices.dtype) for dim in range(x.rank)])

- rule: combine-before-scatter            # one window cannot collide with another: read it, combine, and replace it
  for: {op: [add, multiply, maximum, minimum]}
  match: scatter(x, indices, updates, scatter_dims_to_operand_dims=d, to_apply=f, **attrs)
  let:
    old: >
      gather(x, reshape(indices, shape=(len(d),)), start_index_map=d, index_vector_dim=0,
             slice_sizes=window_sizes(root, updates), offset_dims=range(x.rank), collapsed_slice_dims=[])
    new: op(reshape(old, shape=updates.dims), updates)
  when: x.size > 0 and indices.size == len(d) > 0 and new.op == reducer_op(f)
  to: scatter(x, indices, new, scatter_dims_to_operand_dims=d, to_apply=reducer("replace", x.dtype), **attrs)

- rule: scatter-of-adjoining-windows      # they are one larger window
  for: {op: [constant, iota]}
  match: scatter(x, indices := op(), updates, scatter_dims_to_operand_dims=d, input_batching_dims=(), to_apply=f)
  let:
    steps: progression(indices, x.dims[d[0]])
    sizes: window_sizes(root, updates)
    order: operand_order(updates, root.update_window_dims, root.inserted_window_dims, d[0])
    block: >
      reshape(transpose(updates, dimensions=order),
              shape=[indices.size if dim in d else size for dim, size in enumerate(sizes)])
  when: len(d) == 1 and sizes[d[0]] == 1 and steps and steps.stride == 1
  to: >
    scatter(x, splat(steps.start, shape=(1,), dtype=indices.dtype), block, scatter_dims_to_operand_dims=d,
            index_vector_dim=0, update_window_dims=range(x.rank), inserted_window_dims=[], to_apply=f)

- rule: scatter-of-identity
  match: scatter(x, indices, updates, to_apply=f)
  when: is_identity_of(f, updates)
  to: x
  inexact: [signed-zero]

- rule: scatter-onto-the-addend           # the gradient of a gather, added to another: no array of zeros is needed
  match: add(x, scatter(splat(0), indices, updates, to_apply=f, **attrs))
  when:
    - reducer_op(f) == "add"
    - x.dtype not in [f16, bf16]          # each update is rounded against x, and small ones would all be lost
  to: scatter(x, indices, updates, to_apply=f, **attrs)
  inexact: [signed-zero, reassociate]
  grows: true
