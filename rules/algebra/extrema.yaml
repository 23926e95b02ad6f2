# Maximum, minimum and clamp. They never round, so the laws of a lattice hold for them as for `and` and `or`, provided
# that no NaN is lost.

- rule: idempotent
  for: {op: [maximum, minimum, and, or]}
  match: op(x, x)
  to: x

- rule: operand-repeated
  for: {op: [maximum, minimum, and, or]}
  match: op(inner := op(x, y), y)
  to: inner

- rule: absorption                        # y may be NaN
  for: {op: [maximum, minimum, and, or], dual: [maximum, minimum, and, or]}
  match: op(x, inner := dual(x, y))
  when: sorted([root.op, inner.op]) in [("maximum", "minimum"), ("and", "or")]
  to: x
  inexact: [real]

- rule: join-bounds-and-masks
  for: {op: [maximum, minimum, and, or, xor]}
  match: op(op(x, splat(a)), splat(b))
  to: op(x, op(splat(a), splat(b)))

- rule: maximum-with-lesser
  match: maximum(x, y)
  when: greatest(y) <= x.low
  to: x

- rule: minimum-with-greater
  match: minimum(x, y)
  when: least(y) >= x.high
  to: x

- rule: clamp-from-below-first            # the definition
  match: minimum(maximum(x, low), high)
  to: clamp(low, x, high)

- rule: clamp-from-above-first
  match: maximum(minimum(x, high), low)
  when: greatest(low) < least(high)
  to: clamp(low, x, high)

- rule: clamp-spelled-out                 # so that each bound can be dropped, or joined with another
  match: clamp(low, x, high)
  when: low.dims == x.dims == high.dims
  to: minimum(maximum(x, low), high)
