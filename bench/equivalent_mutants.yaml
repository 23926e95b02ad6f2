# Mutants that are still sound rules, so that bench/mutants.py does not count them as missed. These labels are
# model-labelled: a model gave each reason from the rule's text, and none is a proof. The bench still checks every one
# of these mutants, and fails if the checker catches one.

- why: The guard only limits where the rule applies, to keep the graph small or to leave a case to another rule.
  mutants:
    - "subtract-constant: drop is_constant(c)"
    - "join-constants: drop is_constant(a)"
    - "join-constants: drop is_constant(b)"
    - "join-constants-around-difference: drop is_constant(a)"
    - "join-constants-around-difference: drop is_constant(b)"
    - "flatten-first-concatenate: drop rest"
    - "flatten-last-concatenate: drop rest"
    - "concatenate-nothing: drop any((x.size == 0 for x in xs))"
    - "scale-out-of-lhs: drop not is_splat(s)"
    - "scale-out-of-rhs: drop not is_splat(s)"
    - "scale-into-lhs: drop not is_splat(s)"
    - "scale-into-rhs: drop not is_splat(s)"
    - "scale-out-of-sum: drop not is_splat(s)"
    - "combine-one-element-with-init: drop not is_identity_of(f, init)"
    - "sink-reshape-of-both-operands: drop squeezed(x) != squeezed(root)"
    - "pad-before-broadcast: drop padded_dims(p)"
    - "concatenate-two-copies: drop x.size > 0"
    - "separate-window: drop len(wide) > 1"

- why: A broadcast may list its dimensions in any order. The guard only keeps the rule from making such a one.
  mutants:
    - "outer-product-as-multiply: drop is_increasing(rows)"
    - "outer-product-as-multiply: drop is_increasing(columns)"
    - "scale-out-of-lhs: drop is_increasing(places)"
    - "scale-out-of-rhs: drop is_increasing(places)"
    - "scale-into-lhs: drop is_increasing(places)"
    - "scale-into-rhs: drop is_increasing(places)"
    - "scale-out-of-sum: drop is_increasing(b)"
    - "reduce-before-broadcast: drop is_increasing(b)"

- why: The pattern implies the guard. Equal attributes and equal results leave these operands no room to differ.
  mutants:
    - "factor-out-lhs: drop b.dims == c.dims"
    - "sink-move-of-both-operands: drop x.dims == y.dims"
    - "sink-move-through-select: drop p.dims == x.dims == y.dims"

- why: A clamp begins with the maximum of its first two operands, which here have one shape, and maximum commutes.
  mutants:
    - "clamp-from-below-first: swap operands 0 and 1 of clamp in to"
    - "clamp-from-above-first: swap operands 0 and 1 of clamp in to"
    - "clamp-spelled-out: swap operands 0 and 1 of clamp in match"
    - "dynamic-slice-of-dynamic-slice: swap operands 0 and 1 of clamp in to"
    - "dynamic-slice-of-dynamic-slice: swap operands 0 and 1 of clamp in to (2)"
    - "dynamic-slice-of-iota: swap operands 0 and 1 of clamp in to"

- why: Under the rule's guards the two operands commute, as those of EQ, NE, `and` and a reducer do.
  mutants:
    - "compare-predicate-with-constant: swap operands 0 and 1 of compare in match"
    - "select-as-and: swap operands 0 and 1 of select in match"
    - "reduce-each-part: swap operands 0 and 1 of concatenate in match"
    - "reduce-one-element: swap operands 0 and 1 of reduce in match"
    - "pad-into-window: swap operands 0 and 1 of reduce_window in match"

- why: The constant is never read. The array is empty, or it is a start that clamps to 0.
  mutants:
    - "empty-array: add 1 to a splat in to"
    - "empty-part: add 1 to a splat in to"
    - "dynamic-slice-before-dot: add 1 to a splat in zero"

- why: The rule's tag allows what the guard kept out, which is a dropped or an added rounding, or a domain's edge.
  mutants:
    - "skip-rounding: drop is_float(x)"
    - "skip-rounding: drop is_float(root)"
    - "split-contraction-of-lhs: drop sums_in_own_type(root)"
    - "split-contraction-of-rhs: drop sums_in_own_type(root)"
    - "exponential-of-log: drop is_nonnegative(x)"

- why: The guard keeps out an infinite scale or an overflow in f16, and a rounding tag promises nothing of either.
  mutants:
    - "constant-out-of-lhs: drop abs(k) < inf"
    - "constant-out-of-rhs: drop abs(k) < inf"
    - "constant-into-lhs: drop abs(k) < inf"
    - "constant-into-rhs: drop abs(k) < inf"
    - "constant-out-of-sum: drop abs(k) < inf"
    - "constant-out-of-sum: drop can_rescale(root, x)"
    - "scale-out-of-sum: drop can_rescale(root, x)"

- why: HLO leaves it open, being the order of a reduce or the sign of a zero from a dot.
  mutants:
    - "reduce-of-reverse: drop ignores_order(f)"
    - "outer-product-as-multiply: drop the tag signed-zero"

- why: The window pads with the very value that the pad did, whatever it is.
  mutants:
    - "pad-into-window: drop is_identity_of(f, init)"

- why: Each part lies at the same offset of the result on both sides, so a negative edge cuts off the same elements.
  mutants:
    - "add-adjoining-pads: drop only_grows(p + q)"

- why: With no windows along a dimension, the right side is a valid reduce of an empty array.
  mutants:
    - "disjoint-windows-as-reduce: drop root.size > 0"
