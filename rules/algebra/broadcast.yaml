# Broadcasts merge with their neighbours, and move after the arithmetic so that it is done on fewer elements.

- rule: broadcast-to-same-size
  match: broadcast(x, dimensions=d)
  when: x.size == root.size and is_increasing(d)
  to: reshape(x)

- rule: broadcast-of-broadcast
  match: broadcast(broadcast(x, dimensions=d), dimensions=e)
  to: broadcast(x, dimensions=compose(e, d))

- rule: broadcast-of-reshape              # the reshape only adds 1s
  match: broadcast(y := reshape(x), dimensions=d)
  when: x.dims == squeezed(y)
  to: broadcast(x, dimensions=compose(d, long_dims(y)))

- rule: reshape-of-broadcast              # the reshape only adds and drops 1s
  match: reshape(y := broadcast(x, dimensions=d))
  when: squeezed(y) == squeezed(root) and x.dims == squeezed(x)
  to: broadcast(x, dimensions=corresponding(d, y, root))

- rule: unary-before-broadcast
  for: {op: [unary, convert]}
  match: op(broadcast(x, dimensions=d))
  to: broadcast(op(x), dimensions=d)

- rule: binary-before-broadcast
  for: {op: [binary, compare]}
  match: op(broadcast(x, dimensions=d), broadcast(y, dimensions=d), **attrs)
  when: x.dims == y.dims
  to: broadcast(op(x, y, **attrs), dimensions=d)
