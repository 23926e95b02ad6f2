# Taking and replacing parts of an array.

- rule: whole-slice
  match: slice(x)
  when: x.dims == root.dims
  to: x

- rule: whole-dynamic-slice               # every start clamps to 0
  match: dynamic_slice(x, *starts)
  when: x.dims == root.dims
  to: x

- rule: whole-update
  match: dynamic_update_slice(x, update, *starts)
  when: update.dims == x.dims
  to: update

- rule: slice-of-slice
  match: slice(slice(x, slice=inner), slice=outer)
  when: root.size > 0
  to: >
    slice(x, slice=[
      (a.start + b.start * a.stride, a.start + (b.limit - 1) * a.stride + 1, min(a.stride * b.stride, size))
      for a, b, size in zip(inner, outer, x.dims)])

- rule: concatenate-one
  match: concatenate(x)
  to: x

- rule: scatter-of-one-window             # scatter drops a window that is out of range; an update would clamp it
  match: scatter(x, indices, update, scatter_dims_to_operand_dims=d, to_apply=f)
  when:
    - reducer_op(f) == "replace" and len(root.update_window_dims) == update.rank == x.rank
    - is_constant(indices)
    - all(0 <= start <= size - part for start, size, part in zip(starts, x.dims, update.dims))
  let:
    starts: >
      [sum(start for start, dim in zip(elements(indices), d) if dim == n) for n in range(x.rank)]
  to: dynamic_update_slice(x, update, *[splat(start, shape=(), dtype=s64) for start in starts])
