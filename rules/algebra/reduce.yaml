# Reductions. The init value counts exactly once, so it can be dropped only where it is the reducer's identity.

- rule: reduce-one-element
  match: reduce(x, init, to_apply=f)
  when: x.size == root.size and is_identity_of(f, init)
  to: reshape(x)
  inexact: [signed-zero]

- rule: combine-one-element-with-init
  for: {op: [add, multiply, maximum, minimum]}
  match: reduce(x, init, to_apply=f)
  let:
    combined: op(broadcast(init, dimensions=[]), reshape(x))
  when: x.size == root.size and not is_identity_of(f, init) and combined.op == reducer_op(f)
  to: combined

- rule: reduce-of-reduce                  # terms that cancelled are parted: a product, or a sum of f16, then overflows
  match: reduce(reduce(x, first, dimensions=d, to_apply=f), init, dimensions=e, to_apply=f)
  when:
    - is_identity_of(f, first)
    - not is_float(x) or is_idempotent(f) or is_sum(f, first) and x.dtype != f16
  to: reduce(x, init, dimensions=sorted(d + compose(others(x, d), e)), to_apply=f)
  inexact: [signed-zero, reassociate]

- rule: reduce-of-reshape
  match: reduce(y := reshape(x), init, dimensions=d, to_apply=f)
  let:
    places: reshaped(d, y, x)
  when: places
  to: reshape(reduce(x, init, dimensions=places, to_apply=f))

- rule: reduce-of-reverse
  match: reduce(reverse(x, dimensions=r), init, dimensions=d, to_apply=f)
  when: ignores_order(f) and all(dim in d for dim in r)
  to: reduce(x, init, dimensions=d, to_apply=f)

- rule: reduce-before-broadcast           # each element is met once, or it does not matter how often
  match: reduce(y := broadcast(x, dimensions=b), init, dimensions=d, to_apply=f)
  let:
    copies: prod(compose(y.dims, without(d, b)))
  when: is_increasing(b) and (copies == 1 or copies > 1 and is_idempotent(f))
  to: >
    broadcast(reduce(x, init, dimensions=sorted(positions(d, b)), to_apply=f),
              dimensions=positions(b, others(y, d)))

- rule: sum-of-copies                     # x + ... + x = n x
  match: reduce(y := broadcast(x, dimensions=b), init, dimensions=d, to_apply=f)
  let:
    copies: prod(compose(y.dims, without(d, b)))
    once: reduce(x, init, dimensions=sorted(positions(d, b)), to_apply=f)
  when:
    - is_sum(f, init) and copies > 1
    - is_integer(x) or is_float(x) and is_normal(copies, x.dtype)
    - is_increasing(b)
  to: broadcast(multiply(once, splat(copies)), dimensions=positions(b, others(y, d)))
  inexact: [reassociate]

- rule: constant-out-of-sum               # sum(k x) = k sum(x)
  match: reduce(multiply(x, splat(k)), init, dimensions=d, to_apply=f)
  when: is_sum(f, init) and can_rescale(root, x) and abs(k) < inf
  to: multiply(reduce(x, init, dimensions=d, to_apply=f), splat(k))
  inexact: [reassociate]
  grows: 1

- rule: scale-out-of-sum                  # the same, for a scale that is the same all along each sum
  match: reduce(multiply(x, broadcast(s, dimensions=b)), init, dimensions=d, to_apply=f)
  when:
    - is_sum(f, init) and can_rescale(root, x) and not is_splat(s)
    - is_increasing(b) and not any(dim in d for dim in b)
  to: multiply(reduce(x, init, dimensions=d, to_apply=f), broadcast(s, dimensions=positions(b, others(x, d))))
  inexact: [reassociate]
  grows: 1
