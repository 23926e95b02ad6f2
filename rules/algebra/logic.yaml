# Predicates, selection and conversion.

- rule: not-twice
  match: not(not(x))
  to: x

- rule: and-true
  match: and(p, splat(True))
  when: p.dtype == pred
  to: p

- rule: or-zero
  match: or(x, splat(0))
  to: x

- rule: select-on-constant
  match: select(splat(c), x, y)
  to: x if c else y

- rule: select-between-equals
  match: select(p, x, x)
  to: x

- rule: select-on-negation
  match: select(not(p), x, y)
  to: select(p, y, x)

- rule: convert-to-same-type
  for: {op: [convert, bitcast_convert]}
  match: op(x)
  when: x.dtype == root.dtype
  to: x
