# A reshape keeps the row-major order of the elements, so only its final shape matters.

- rule: reshape-to-same-shape
  match: reshape(x)
  when: x.dims == root.dims
  to: x

- rule: reshape-of-reshape
  match: reshape(reshape(x))
  to: reshape(x)

# A reshape sinks through elementwise ops, to meet another. Equal values are reshapes of each other, both ways, so
# this would copy whole chains of ops into every shape that they touch. Hence it gets only the growing rounds, and
# leaves alone the many reshapes that just add and drop 1s.

- rule: sink-reshape-of-first-operand
  for: {op: elementwise}
  match: op(y := reshape(x), *cs, **attrs)
  when:
    - squeezed(x) != squeezed(y)
    - all(is_splat(c) for c in cs)
  to: reshape(op(x, *[splat(c.splat, shape=x.dims, dtype=c.dtype) for c in cs], **attrs))
  grows: true

- rule: sink-reshape-of-both-operands
  for: {op: [binary, compare]}
  match: op(reshape(x), reshape(y), **attrs)
  when: x.dims == y.dims and squeezed(x) != squeezed(root)
  to: reshape(op(x, y, **attrs))
  grows: true
