# Identities of elementwise arithmetic. Commutative ops match in either order.

- rule: add-zero                          # -0.0 + 0.0 is 0.0
  match: add(x, splat(0))
  to: x
  inexact: [signed-zero]

- rule: subtract-zero
  match: subtract(x, splat(0))
  to: x
  inexact: [signed-zero]

- rule: minus-self                        # not for floats: inf - inf is NaN
  match: subtract(x, x)
  when: is_integer(x)
  to: splat(0)

- rule: add-negation
  match: add(x, negate(y))
  to: subtract(x, y)

- rule: subtract-negation
  match: subtract(x, negate(y))
  to: add(x, y)

- rule: negate-twice
  match: negate(negate(x))
  to: x

- rule: times-one
  match: multiply(x, splat(1))
  to: x

- rule: times-zero                        # not for floats: inf * 0 is NaN
  match: multiply(x, splat(0))
  when: is_integer(x)
  to: splat(0)

- rule: divide-by-one
  match: divide(x, splat(1))
  to: x

- rule: divide-by-power-of-two            # the reciprocal is exact
  match: divide(x, splat(c))
  when: is_float(x) and is_power_of_two(c) and is_normal(1 / c, x.dtype)
  to: multiply(x, splat(1 / c))

- rule: divide-by-constant
  match: divide(x, splat(c))
  when: is_float(x) and is_normal(c, x.dtype) and is_normal(1 / c, x.dtype)
  to: multiply(x, splat(1 / c))
  inexact: [rounding]

- rule: square-by-multiplying
  match: power(x, splat(2))
  to: multiply(x, x)
  inexact: [rounding]

- rule: maximum-with-lowest
  match: maximum(x, splat(c))
  when: c == lowest(x.dtype)
  to: x

- rule: minimum-with-highest
  match: minimum(x, splat(c))
  when: c == highest(x.dtype)
  to: x

- rule: idempotent
  for: {op: [maximum, minimum, and, or]}
  match: op(x, x)
  to: x
