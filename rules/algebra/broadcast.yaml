# Broadcasts merge with their neighbours.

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

- rule: reshape-of-broadcast              # the reshape does not mix x's dimensions with the new ones
  match: reshape(y := broadcast(x, dimensions=d))
  let:
    e: reshaped(d, y, root)
  when: is_increasing(d) and e is not None
  to: broadcast(reshape(x, shape=compose(root.dims, e)), dimensions=e)
