# Arrays with no elements.

- rule: empty-part
  for: {op: [slice, pad, concatenate, dynamic_slice, gather, reduce, reduce_window, dot, convolution]}
  match: op(*xs)
  when: root.size == 0 and root.shape == root.array
  to: splat(0)

- rule: product-of-nothing                # each sum has no terms
  for: {product: [dot, convolution]}
  match: product(a, b)
  when: b.size == 0
  to: splat(0)

- rule: reduce-nothing
  match: reduce(x, init)
  when: x.size == 0
  to: broadcast(init, dimensions=[])

- rule: pad-nothing
  match: pad(x, value)
  when: x.size == 0
  to: broadcast(value, dimensions=[])

- rule: concatenate-nothing
  match: concatenate(*xs, dimensions=d)
  when: root.size > 0 and any(x.size == 0 for x in xs)
  to: concatenate(*[x for x in xs if x.size > 0], dimensions=d)

- rule: update-nothing
  match: dynamic_update_slice(x, update, *starts)
  when: update.size == 0
  to: x

- rule: scatter-nothing
  match: scatter(x, indices, updates)
  when: updates.size == 0
  to: x
