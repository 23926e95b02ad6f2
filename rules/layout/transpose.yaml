# In the e-graph every tensor is row-major, so another layout is a transpose. These rules move transposes through
# other ops until they cancel or something absorbs them. algebra/movement.yaml sinks them through elementwise ops.

- rule: transpose-of-transpose
  match: transpose(transpose(x, dimensions=p), dimensions=q)
  to: transpose(x, dimensions=compose(p, q))

- rule: transpose-that-moves-nothing      # only dimensions of size 1 change places
  match: transpose(x, dimensions=p)
  when: is_increasing([dim for dim in p if x.dims[dim] != 1])
  to: reshape(x)

- rule: transpose-of-broadcast
  match: transpose(broadcast(x, dimensions=d), dimensions=p)
  let:
    e: compose(inverse(p), d)
  to: broadcast(transpose(x, dimensions=inverse(e)), dimensions=sorted(e))

- rule: transpose-of-reshape              # the reshape only adds and drops 1s
  match: transpose(y := reshape(x), dimensions=p)
  when: squeezed(x) == squeezed(y)
  to: reshape(transpose(x, dimensions=others(x, long_dims(x)) + corresponding(p, y, x)))
  grows: 1

- rule: transposes-cancel-around-operand
  for: {op: [add, multiply, maximum, minimum]}
  match: transpose(op(transpose(x, dimensions=p), y), dimensions=q)
  when: q == inverse(p)
  to: op(x, transpose(y, dimensions=q))
  grows: 1

- rule: reduce-of-transpose
  match: reduce(y := transpose(x, dimensions=p), init, dimensions=d, to_apply=f)
  to: >
    transpose(
      reduce(x, init, dimensions=sorted(compose(p, d)), to_apply=f),
      dimensions=ranks(compose(p, others(y, d))))
