# An elementwise op does not care where its elements are, so it commutes with an op that only moves or repeats them.
# The move sinks toward the result: moves meet and cancel there, and arithmetic is done before a broadcast, on fewer
# elements. A splat is the same however it is moved. Reshapes need more care, and have their own file.

- rule: sink-move-of-first-operand
  for: {op: elementwise, move: [broadcast, transpose, reverse]}
  match: op(y := move(x, **how), *cs, **attrs)
  when: y.dims == root.dims and all(is_splat(c) for c in cs)
  to: move(op(x, *[splat(c.splat, shape=x.dims, dtype=c.dtype) for c in cs], **attrs), **how)

- rule: sink-move-of-second-operand       # the other ops commute, or are mirrored
  for: {op: [subtract, divide, power, clamp], move: [broadcast, transpose, reverse]}
  match: op(splat(a), move(x, **how), *cs)
  when: all(is_splat(c) for c in cs)
  to: move(op(splat(a), x, *[splat(c.splat, shape=x.dims) for c in cs]), **how)

- rule: sink-move-of-both-operands
  for: {op: [binary, compare], move: [broadcast, transpose, reverse]}
  match: op(move(x, **how), move(y, **how), **attrs)
  when: x.dims == y.dims
  to: move(op(x, y, **attrs), **how)

- rule: sink-move-through-select
  for: {move: [broadcast, transpose, reverse]}
  match: select(move(p, **how), move(x, **how), move(y, **how))
  when: p.dims == x.dims == y.dims
  to: move(select(p, x, y), **how)
