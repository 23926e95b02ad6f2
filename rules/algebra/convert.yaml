# Conversions. An integer wraps into a narrower one, while a float saturates.

- rule: convert-to-same-type
  for: {op: [convert, bitcast_convert]}
  match: op(x)
  when: x.dtype == root.dtype
  to: x

- rule: convert-after-widening            # an integer that passes through a float would saturate, and not wrap
  match: convert(y := convert(x))
  when:
    - fits(x, y.dtype)
    - fits(x, root.dtype) or not is_integer(root) or is_float(x) == is_float(y)
  to: convert(x)

- rule: wrap-twice
  match: convert(y := convert(x))
  when: is_integer(x) and is_integer(y) and is_integer(root) and width(root) <= width(y)
  to: convert(x)

- rule: skip-rounding
  match: convert(y := convert(x))
  when: is_float(x) and is_float(y) and is_float(root)
  to: convert(x)
  inexact: [precision]

- rule: bit-cast-twice
  match: bitcast_convert(bitcast_convert(x))
  to: bitcast_convert(x)
