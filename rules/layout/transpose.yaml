# In the e-graph every tensor is row-major, so another layout is a transpose. These rules move transposes through
# other ops until they cancel or something absorbs them.

- rule: transpose-of-transpose
  match: transpose(transpose(x, dimensions=p), dimensions=q)
  to: transpose(x, dimensions=compose(p, q))

- rule: transpose-that-moves-nothing      # only dimensions of size 1 change places
  match: transpose(x, dimensions=p)
  when: is_increasing([dim for dim in p if x.dims[dim] != 1])
  to: x if x.dims == root.dims else reshape(x)

- rule: transpose-of-broadcast
  match: transpose(broadcast(x, dimensions=d), dimensions=p)
  when: is_increasing(compose(inverse(p), d))
  to: broadcast(x, dimensions=compose(inverse(p), d))

- rule: transpose-after-unary
  for: {op: [unary, convert]}
  match: op(transpose(x, dimensions=p))
  to: transpose(op(x), dimensions=p)

- rule: transpose-after-binary
  for: {op: [binary, compare]}
  match: op(transpose(x, dimensions=p), transpose(y, dimensions=p), **attrs)
  to: transpose(op(x, y, **attrs), dimensions=p)

- rule: reduce-of-transpose
  match: reduce(y := transpose(x, dimensions=p), init, dimensions=d, to_apply=f)
  to: >
    transpose(
      reduce(x, init, dimensions=sorted(compose(p, d)), to_apply=f),
      dimensions=ranks(compose(p, others(y, d))))
