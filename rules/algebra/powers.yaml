# Powers, roots, exponentials and logarithms. Most laws of exponents are `real`: one side overflows, or magnifies a
# rounding error, where the other does not.

- rule: zeroth-power                      # of NaN too
  match: power(x, splat(0))
  to: splat(1)

- rule: first-power
  match: power(x, splat(1))
  to: x

- rule: square-by-multiplying
  match: power(x, splat(2))
  to: multiply(x, x)
  inexact: [rounding]

- rule: cube-by-multiplying
  match: power(x, splat(3))
  to: multiply(multiply(x, x), x)
  inexact: [rounding]

- rule: reciprocal-by-dividing
  match: power(x, splat(-1))
  when: is_float(x)
  to: divide(splat(1), x)
  inexact: [rounding]

- rule: half-power                        # the two sides differ at -inf
  match: power(x, splat(c))
  when: abs(c) == 0.5
  to: sqrt(x) if c > 0 else rsqrt(x)
  inexact: [real]

# Roots.

- rule: square-of-square-root
  match: multiply(sqrt(x), sqrt(x))
  when: is_nonnegative(x)
  to: x
  inexact: [rounding]

- rule: square-of-rsqrt
  match: multiply(rsqrt(x), rsqrt(x))
  when: is_nonnegative(x)
  to: divide(splat(1), x)
  inexact: [rounding]

- rule: square-root-of-square
  match: sqrt(multiply(x, x))
  to: abs(x)
  inexact: [real]

- rule: rsqrt-of-reciprocal
  match: rsqrt(divide(splat(1), x))
  to: sqrt(x)
  inexact: [real]

# Exponentials and logarithms.

- rule: product-of-exponentials
  match: multiply(exponential(x), exponential(y))
  to: exponential(add(x, y))
  inexact: [real]

- rule: power-of-exponential
  match: power(exponential(x), y)
  to: exponential(multiply(x, y))
  inexact: [real]

- rule: log-of-exponential
  match: log(exponential(x))
  to: x
  inexact: [real]

- rule: exponential-of-log                # unguarded, it would tell every other use of x that x is not negative
  match: exponential(log(x))
  when: is_nonnegative(x)
  to: x
  inexact: [real]

- rule: log-of-power
  match: log(power(x, y))
  to: multiply(log(abs(x)), y)
  inexact: [real]

- rule: log-of-root
  for: {op: [sqrt, rsqrt]}
  match: log(y := op(x))
  to: multiply(log(x), splat(0.5 if y.op == "sqrt" else -0.5))
  inexact: [real]

- rule: logistic-spelled-out
  match: divide(splat(1), add(splat(1), exponential(negate(x))))
  to: logistic(x)
  inexact: [rounding]
