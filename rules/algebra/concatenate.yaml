# Concatenations that merge, that undo a split, or that are broadcasts or pads.

- rule: concatenate-one
  match: concatenate(x)
  to: x

- rule: flatten-first-concatenate
  match: concatenate(concatenate(*xs, dimensions=d), *rest, dimensions=d)
  when: rest
  to: concatenate(*xs, *rest, dimensions=d)
  grows: 2

- rule: flatten-last-concatenate
  match: concatenate(*rest, concatenate(*xs, dimensions=d), dimensions=d)
  when: rest
  to: concatenate(*rest, *xs, dimensions=d)
  grows: 2

- rule: concatenate-adjoining-slices
  match: concatenate(a := slice(x, slice=r), slice(x, slice=s), *rest, dimensions=d)
  let:
    dim: d[0]
    joined: >
      [(u.start, v.limit, u.stride) for u, v in zip(r, s)]
  when:
    - r[:dim] == s[:dim] and r[dim + 1:] == s[dim + 1:]
    - r[dim].stride == s[dim].stride
    - s[dim].start == r[dim].start + a.dims[dim] * r[dim].stride
  to: concatenate(slice(x, slice=joined), *rest, dimensions=d)

- rule: concatenate-two-copies
  match: concatenate(x, x, *rest, dimensions=d)
  let:
    copies: >
      broadcast(x, dimensions=[dim + (dim >= d[0]) for dim in range(x.rank)], shape=resized(x, d[0], 2, x.dims[d[0]]))
  when: x.size > 0
  to: concatenate(reshape(copies, shape=resized(x, d[0], 2 * x.dims[d[0]])), *rest, dimensions=d)

- rule: concatenate-one-more-copy
  match: concatenate(reshape(y := broadcast(x, dimensions=b)), x, *rest, dimensions=d)
  let:
    count: y.dims[d[0]] + 1
    copies: broadcast(x, dimensions=b, shape=resized(y, d[0], count))
  when: x.size > 0 and y.rank == x.rank + 1 and b == others(y, d)
  to: concatenate(reshape(copies, shape=resized(x, d[0], count * x.dims[d[0]])), *rest, dimensions=d)

- rule: leading-constant-as-pad
  match: concatenate(edge := splat(c), *xs, dimensions=d)
  when: xs and edge.size > 0
  to: >
    pad(concatenate(*xs, dimensions=d), splat(c),
        padding=[(size if dim in d else 0, 0) for dim, size in enumerate(edge.dims)])

- rule: trailing-constant-as-pad
  match: concatenate(*xs, edge := splat(c), dimensions=d)
  when: xs and edge.size > 0
  to: >
    pad(concatenate(*xs, dimensions=d), splat(c),
        padding=[(0, size if dim in d else 0) for dim, size in enumerate(edge.dims)])

- rule: reduce-each-part
  for: {op: [add, maximum, minimum]}
  match: reduce(concatenate(x, *rest, dimensions=c), init, dimensions=d, to_apply=f)
  let:
    both: >
      op(reduce(x, init, dimensions=d, to_apply=f),
         reduce(concatenate(*rest, dimensions=c), init, dimensions=d, to_apply=f))
  when: rest and c[0] in d and is_identity_of(f, init) and both.op == reducer_op(f)
  to: both
  inexact: [reassociate]
  grows: true
