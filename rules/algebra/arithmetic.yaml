# Sums, products and signs. Commutative ops match in either order. Tags gate only floats, so a rule tagged `real` is
# exact for integers, which wrap and so form a ring.

- rule: add-zero                          # -0.0 + 0.0 is 0.0
  match: add(x, splat(0))
  to: x
  inexact: [signed-zero]

- rule: zero-minus
  match: subtract(splat(0), x)
  to: negate(x)
  inexact: [signed-zero]

- rule: minus-self                        # inf - inf is NaN
  match: subtract(x, x)
  to: splat(0)
  inexact: [real]

- rule: times-one
  match: multiply(x, splat(1))
  to: x

- rule: times-minus-one
  match: multiply(x, splat(-1))
  to: negate(x)

- rule: times-zero                        # inf * 0 is NaN
  match: multiply(x, splat(0))
  to: splat(0)
  inexact: [real, signed-zero]

# Signs.

- rule: negate-twice
  match: negate(negate(x))
  to: x

- rule: add-negation
  match: add(x, negate(y))
  to: subtract(x, y)

- rule: subtract-negation
  match: subtract(x, negate(y))
  to: add(x, y)

- rule: negated-difference
  match: negate(subtract(x, y))
  to: subtract(y, x)
  inexact: [signed-zero]

- rule: negations-cancel                  # an integer quotient notices that -INT_MIN is INT_MIN
  for: {op: [multiply, divide]}
  match: op(negate(x), negate(y))
  when: root.op == "multiply" or is_float(x)
  to: op(x, y)

- rule: negation-times-constant
  match: multiply(negate(x), splat(c))
  to: multiply(x, negate(splat(c)))

- rule: even-function
  for: {op: [abs, cosine]}
  match: op(negate(x))
  to: op(x)

- rule: abs-of-nonnegative
  match: abs(x)
  when: is_nonnegative(x)
  to: x

- rule: square-of-abs
  match: multiply(abs(x), abs(x))
  to: multiply(x, x)

- rule: round-whole-number
  for:
    op: [floor, ceil, round_nearest_even, round_nearest_afz]
    inner: [floor, ceil, round_nearest_even, round_nearest_afz, sign, convert]
  match: op(y := inner(x))
  when: y.op != "convert" or not is_float(x)
  to: y

# Regrouping. General associativity would explode the graph, so each of these cancels a term or joins two constants.

- rule: add-then-subtract
  match: subtract(add(x, y), y)
  to: x
  inexact: [real]

- rule: subtract-then-add
  match: add(subtract(x, y), y)
  to: x
  inexact: [real]

- rule: subtract-constant                 # so that the rules for sums serve differences too
  match: subtract(x, c)
  when: is_constant(c)
  to: add(x, negate(c))

- rule: join-constants
  for: {op: [add, multiply]}
  match: op(op(x, a), b)
  when: is_constant(a) and is_constant(b)
  to: op(x, op(a, b))
  inexact: [real]

- rule: scale-twice                       # both go the same way, so neither undoes an overflow or underflow
  match: multiply(multiply(x, splat(a)), splat(b))
  when:
    - is_float(x) and is_normal(a * b, x.dtype)
    - (abs(a) < 1) == (abs(b) < 1)
  to: multiply(x, splat(a * b))
  inexact: [rounding]

- rule: join-constants-around-difference
  match: add(subtract(a, x), b)
  when: is_constant(a) and is_constant(b)
  to: subtract(add(a, b), x)
  inexact: [real]

- rule: join-constants-of-both-operands
  for: {op: [add, multiply]}
  match: op(op(x, splat(a)), op(y, splat(b)))
  to: op(op(x, y), op(splat(a), splat(b)))
  inexact: [real]
  grows: 2

- rule: common-factor
  for: {op: [add, subtract]}
  match: op(multiply(x, z), multiply(y, z))
  to: multiply(op(x, y), z)
  inexact: [real]
  grows: 2
