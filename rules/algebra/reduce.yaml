# Reductions. The init value counts exactly once, so it can be dropped only where it is the reducer's identity.

- rule: reduce-one-element
  match: reduce(x, init, to_apply=f)
  when: x.size == root.size and is_identity_of(f, init)
  to: reshape(x)
  inexact: [signed-zero]

- rule: reduce-of-reduce
  match: reduce(reduce(x, init, dimensions=d, to_apply=f), init, dimensions=e, to_apply=f)
  when: is_identity_of(f, init)
  to: reduce(x, init, dimensions=sorted(d + compose(others(x, d), e)), to_apply=f)
  inexact: [reassociate]
