# A reshape keeps the row-major order of the elements, so only its final shape matters.

- rule: reshape-to-same-shape
  match: reshape(x)
  when: x.dims == root.dims
  to: x

- rule: reshape-of-reshape
  match: reshape(reshape(x))
  to: reshape(x)

- rule: reshapes-cancel-around-operand
  for: {op: [add, multiply, maximum, minimum]}
  match: reshape(op(reshape(x), y))
  when: x.dims == root.dims
  to: op(x, reshape(y))
  grows: 1
