# Values that are constant although their operands are not.

- rule: empty-array
  for: {op: [elementwise, broadcast, reshape, transpose, reverse]}
  match: op(*xs)
  when: root.size == 0
  to: splat(0)

- rule: range-of-one-value                # such as x % 1, or a quotient of a smaller number
  for: {op: [divide, remainder, and, sign, clamp, shift_right_logical, shift_right_arithmetic]}
  match: op(*xs)
  when: root.low == root.high
  to: splat(root.low)
