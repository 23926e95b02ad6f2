# A dot or a convolution is linear in each operand, so sums and scales can stand on either side of it. Which side is
# cheaper depends on the shapes, and is for the cost model to say.
#
# A product whose type is not its operands' converts them first, and that is not linear: a sum may wrap or round in
# one type and not in the other. So every rule here asks that the types agree. None is for f16, where the new
# terms overflow on ordinary data: X W does, for pixels X, though (X - mean) W is small.

# One round only, so that no product is multiplied out on both sides: (x - m)'(x - m) must not become x'x - m'm.
# A difference in bf16 stays as it is: X W and mean W agree in all eight of their bits.
- rule: distribute-dot-over-lhs           # (A + B) C = A C + B C
  for: {op: [add, subtract]}
  match: dot(y := op(a, b), c, **attrs)
  when:
    - a.dtype == root.dtype != f16
    - y.op == "add" or a.dtype != bf16
  to: op(dot(a, c, **attrs), dot(b, c, **attrs))
  inexact: [reassociate]
  grows: 1

- rule: distribute-dot-over-rhs           # A (B + C) = A B + A C
  for: {op: [add, subtract]}
  match: dot(a, y := op(b, c), **attrs)
  when:
    - a.dtype == root.dtype != f16
    - y.op == "add" or a.dtype != bf16
  to: op(dot(a, b, **attrs), dot(a, c, **attrs))
  inexact: [reassociate]
  grows: 1

- rule: factor-out-lhs                    # A B + A C = A (B + C)
  for: {op: [add, subtract], product: [dot, convolution]}
  match: op(product(a, b, **attrs), product(a, c, **attrs))
  when: a.dtype == root.dtype != f16 and b.dims == c.dims
  to: product(a, op(b, c), **attrs)
  inexact: [reassociate]

- rule: factor-out-rhs                    # A C + B C = (A + B) C
  for: {op: [add, subtract], product: [dot, convolution]}
  match: op(product(a, c, **attrs), product(b, c, **attrs))
  when: a.dtype == root.dtype != f16 and a.dims == b.dims
  to: product(op(a, b), c, **attrs)
  inexact: [reassociate]

- rule: constant-out-of-lhs               # (k A) B = k (A B)
  for: {product: [dot, convolution]}
  match: product(multiply(a, splat(k)), b, **attrs)
  when: can_rescale(root, a) and abs(k) < inf
  to: multiply(product(a, b, **attrs), splat(k))
  inexact: [reassociate]
  grows: true

- rule: constant-out-of-rhs               # A (k B) = k (A B)
  for: {product: [dot, convolution]}
  match: product(a, multiply(b, splat(k)), **attrs)
  when: can_rescale(root, a) and abs(k) < inf
  to: multiply(product(a, b, **attrs), splat(k))
  inexact: [reassociate]
  grows: true

- rule: constant-into-lhs                 # k (A B) = (k A) B
  for: {product: [dot, convolution]}
  match: multiply(product(a, b, **attrs), splat(k))
  when: can_rescale(root, a) and abs(k) < inf
  to: product(multiply(a, splat(k)), b, **attrs)
  inexact: [reassociate]
  grows: 1

- rule: constant-into-rhs                 # k (A B) = A (k B)
  for: {product: [dot, convolution]}
  match: multiply(product(a, b, **attrs), splat(k))
  when: can_rescale(root, a) and abs(k) < inf
  to: product(a, multiply(b, splat(k)), **attrs)
  inexact: [reassociate]
  grows: 1

- rule: scale-out-of-lhs                  # (diag(s) A) B = diag(s) (A B), if s is the same all along each sum
  for: {op: [multiply, divide]}
  match: dot(y := op(a, broadcast(s, dimensions=d)), b, **attrs)
  let:
    places: compose(einsum_of(root, a).lhs, d)
  when:
    - can_rescale(root, a) and a.size > 0 and not is_splat(s)
    - is_float(a) or y.op == "multiply"
    - all(place < root.rank for place in places) and is_increasing(places)
  to: op(dot(a, b, **attrs), broadcast(s, dimensions=places))
  inexact: [reassociate]
  grows: 2

- rule: scale-out-of-rhs                  # A (B diag(s)) = (A B) diag(s): attention may normalize last
  for: {op: [multiply, divide]}
  match: dot(a, y := op(b, broadcast(s, dimensions=d)), **attrs)
  let:
    places: compose(einsum_of(root, a).rhs, d)
  when:
    - can_rescale(root, a) and b.size > 0 and not is_splat(s)
    - is_float(b) or y.op == "multiply"
    - all(place < root.rank for place in places) and is_increasing(places)
  to: op(dot(a, b, **attrs), broadcast(s, dimensions=places))
  inexact: [reassociate]
  grows: 2

- rule: scale-into-lhs                    # diag(s) (A B) = (diag(s) A) B
  match: multiply(y := dot(a, b, **attrs), broadcast(s, dimensions=d))
  let:
    places: positions(d, einsum_of(y, a).lhs)
  when:
    - can_rescale(root, a) and not is_splat(s)
    - len(places) == s.rank and is_increasing(places)
  to: dot(multiply(a, broadcast(s, dimensions=places, shape=a.shape)), b, **attrs)
  inexact: [reassociate]
  grows: 1

- rule: scale-into-rhs                    # (A B) diag(s) = A (B diag(s))
  match: multiply(y := dot(a, b, **attrs), broadcast(s, dimensions=d))
  let:
    places: positions(d, einsum_of(y, a).rhs)
  when:
    - can_rescale(root, a) and not is_splat(s)
    - len(places) == s.rank and is_increasing(places)
  to: dot(a, multiply(b, broadcast(s, dimensions=places, shape=b.shape)), **attrs)
  inexact: [reassociate]
  grows: 1

- rule: scale-into-filters                # as when a batch norm follows a convolution
  match: multiply(convolution(x, w, dim_labels=n, **attrs), broadcast(s, dimensions=d))
  when: can_rescale(root, x) and d == (n.output_feature,)
  to: convolution(x, multiply(w, broadcast(s, dimensions=[n.kernel_output], shape=w.shape)), dim_labels=n, **attrs)
  inexact: [reassociate]
  grows: 1

- rule: sum-before-dot                    # 1' (A B) = (1' A) B, and a sum over a batch dimension is a contraction
  match: reduce(y := dot(a, b, operand_precision=p), init, dimensions=d, to_apply=f)
  let:
    old: einsum_of(y, a)
    only_a: without(d, old.rhs)
    only_b: without(d, old.lhs)
    new: einsum(without(old.lhs, only_a), without(old.rhs, only_b), others(y, d))
    rows: reduce(a, init, dimensions=sorted(positions(only_a, old.lhs)), to_apply=f)
    columns: reduce(b, init, dimensions=sorted(positions(only_b, old.rhs)), to_apply=f)
  when:
    - is_sum(f, init)
    - a.dtype == root.dtype != f16
  to: dot(rows if only_a else a, columns if only_b else b, operand_precision=p, **new.attrs)
  inexact: [reassociate]
  grows: true
