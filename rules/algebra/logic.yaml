# Boolean algebra, which holds bit by bit for integers as it does for predicates, and shifts.

- rule: not-twice
  match: not(not(x))
  to: x

- rule: with-no-bits
  for: {op: [and, or, xor]}
  match: op(x, zero := splat(0))
  to: zero if root.op == "and" else x

- rule: with-all-bits
  for: {op: [and, or, xor]}
  match: op(x, ones := splat(c))
  when: c == all_ones(x.dtype)
  to: x if root.op == "and" else ones if root.op == "or" else not_(x)

- rule: with-complement
  for: {op: [and, or, xor]}
  match: op(x, not(x))
  to: splat(0 if root.op == "and" else all_ones(x.dtype))

- rule: xor-self
  match: xor(x, x)
  to: splat(0)

- rule: xor-twice
  match: xor(xor(x, y), y)
  to: x

- rule: de-morgan
  for: {op: [and, or]}
  match: op(not(x), not(y))
  to: not(or(x, y) if root.op == "and" else and_(x, y))

- rule: mask-that-keeps-all
  match: and(x, splat(c))
  when: is_power_of_two(c + 1) and 0 <= x.low and x.high <= c
  to: x

# A shift's amount counts as unsigned, and may be the width or more.

- rule: shift-by-zero
  for: {op: [shift_left, shift_right_logical, shift_right_arithmetic]}
  match: op(x, splat(0))
  to: x

- rule: shift-everything-out
  for: {op: [shift_left, shift_right_logical]}
  match: op(x, n)
  when: n.low >= width(x) or n.high < 0
  to: splat(0)

- rule: shift-twice
  for: {op: [shift_left, shift_right_logical, shift_right_arithmetic]}
  match: op(op(x, splat(a)), splat(b))
  when: a > 0 and b > 0
  to: op(x, splat(min(a + b, width(x))))
