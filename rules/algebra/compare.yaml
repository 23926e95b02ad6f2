# Comparisons. A NaN is unordered: it makes NE true and every other direction false, unless the type is TOTALORDER.

- rule: compare-mirrored                  # so the other rules need only one order of operands
  match: compare(x, y, direction=d, type=t)
  to: compare(y, x, direction=mirrored(d), type=t)

- rule: compare-with-self
  match: compare(x, x, direction=d)
  when: is_total(root, x) or d in ["LT", "GT"]
  to: splat(d in ["EQ", "LE", "GE"])

- rule: compare-by-range
  match: compare(x, y, direction=d, type=None)
  when: len(outcomes(x, d, y)) == 1
  to: splat(outcomes(x, d, y)[0])

- rule: negated-comparison
  match: not(test := compare(x, y, direction=d, type=t))
  when: is_total(test, x) or d in ["EQ", "NE"]
  to: compare(x, y, direction=opposite(d), type=t)

- rule: compare-predicate-with-constant
  match: compare(p, splat(c), direction=d)
  when: p.dtype == pred and d in ["EQ", "NE"]
  to: p if c == (d == "EQ") else not_(p)

- rule: compare-before-widening
  match: compare(wide := convert(x), convert(y), direction=d, type=None)
  when: x.dtype == y.dtype and fits(x, wide.dtype) and fits(y, wide.dtype)
  to: compare(x, y, direction=d)

- rule: compare-with-constant-before-widening
  match: compare(convert(x), y := splat(c), direction=d, type=None)
  when: fits(x, y.dtype) and fits(y, x.dtype)
  to: compare(x, splat(c), direction=d)

- rule: compare-without-offset            # where nothing wraps
  match: compare(add(x, splat(a)), splat(b), direction=d)
  when:
    - is_integer(x)
    - all(lowest(x.dtype) <= n <= highest(x.dtype) for n in [x.low + a, x.high + a, b - a])
  to: compare(x, splat(b - a), direction=d)

- rule: extremum-beyond-operand           # max(x, y) > x just where y > x, as in the gradient of a ReLU
  for: {op: [maximum, minimum]}
  match: compare(z := op(x, y), x, direction=d, type=None)
  when: d == ("GT" if z.op == "maximum" else "LT")
  to: compare(y, x, direction=d)

- rule: tighter-of-two-limits
  match: and(compare(x, splat(a), direction=d, type=None), compare(x, splat(b), direction=d, type=None))
  when: d not in ["EQ", "NE"] and a == a and b == b
  to: compare(x, splat(min(a, b) if d in ["LT", "LE"] else max(a, b)), direction=d)
