# Division is slow, so these rules trade it for multiplication, or for shifts and masks.

- rule: divide-by-one
  match: divide(x, splat(1))
  to: x

- rule: divide-by-minus-one               # INT_MIN stays as it is on both sides
  match: divide(x, splat(-1))
  to: negate(x)

- rule: remainder-twice
  match: remainder(inner := remainder(x, y), y)
  to: inner

# Floats.

- rule: divide-by-power-of-two            # the reciprocal is exact
  match: divide(x, splat(c))
  when: is_float(x) and is_power_of_two(c) and is_normal(1 / c, x.dtype)
  to: multiply(x, splat(1 / c))

- rule: divide-by-constant
  match: divide(x, c)
  when: has_reciprocal(c)
  to: multiply(x, divide(splat(1), c))
  inexact: [rounding]

- rule: divide-by-broadcast-constant
  match: divide(x, broadcast(c, dimensions=d))
  when: has_reciprocal(c)
  to: multiply(x, broadcast(divide(splat(1), c), dimensions=d))
  inexact: [rounding]

- rule: divide-by-broadcast               # the reciprocal may overflow
  match: divide(x, broadcast(y, dimensions=d))
  when: is_float(x)
  to: multiply(x, broadcast(divide(splat(1), y), dimensions=d))
  inexact: [real]

- rule: divide-by-square-root
  match: divide(x, sqrt(y))
  to: multiply(x, rsqrt(y))
  inexact: [rounding]

- rule: divide-by-rsqrt
  match: divide(x, rsqrt(y))
  to: multiply(x, sqrt(y))
  inexact: [rounding]

- rule: divide-by-exponential             # either of the two exponentials may overflow
  match: divide(x, exponential(y))
  to: multiply(x, exponential(negate(y)))
  inexact: [real]

- rule: divide-by-power
  match: divide(x, power(y, z))
  when: is_float(x)
  to: multiply(x, power(y, negate(z)))
  inexact: [real]

- rule: divide-twice
  match: divide(divide(x, y), z)
  when: is_float(x)
  to: divide(x, multiply(y, z))
  inexact: [real]
  grows: 2

- rule: divide-by-quotient
  match: divide(x, divide(y, z))
  when: is_float(x)
  to: divide(multiply(x, z), y)
  inexact: [real]
  grows: 2

# Integers. A quotient is rounded toward zero, and a remainder has the sign of the dividend.

- rule: quotient-of-quotient
  match: divide(divide(x, splat(a)), splat(b))
  when: is_integer(x) and a > 0 and b > 0 and a * b <= highest(x.dtype)
  to: divide(x, splat(a * b))

- rule: quotient-by-shifting
  match: divide(x, splat(c))
  when: is_integer(x) and is_nonnegative(x) and c > 1 and is_power_of_two(c)
  to: shift_right_logical(x, splat(log2(c)))

- rule: signed-quotient-by-shifting       # a shift rounds down, so a negative number first moves up
  match: divide(x, splat(c))
  when: is_integer(x) and not is_nonnegative(x) and c > 1 and is_power_of_two(c)
  let:
    bias: and(shift_right_arithmetic(x, splat(width(x) - 1)), splat(c - 1))
  to: shift_right_arithmetic(add(x, bias), splat(log2(c)))

- rule: remainder-by-masking
  match: remainder(x, splat(c))
  when: is_integer(x) and is_nonnegative(x) and c > 1 and is_power_of_two(c)
  to: and(x, splat(c - 1))

- rule: signed-remainder-by-masking
  match: remainder(x, splat(c))
  when: is_integer(x) and not is_nonnegative(x) and c > 1 and is_power_of_two(c)
  let:
    bias: and(shift_right_arithmetic(x, splat(width(x) - 1)), splat(c - 1))
  to: subtract(and(add(x, bias), splat(c - 1)), bias)

- rule: remainder-of-smaller              # such as an iota
  match: remainder(x, y)
  when: -y.low < x.low and x.high < y.low
  to: x
