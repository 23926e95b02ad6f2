# Reversals cancel, and move inward until they do.

- rule: reverse-that-moves-nothing
  match: reverse(x, dimensions=d)
  when: all(x.dims[dim] == 1 for dim in d)
  to: x

- rule: reverse-of-reverse
  match: reverse(reverse(x, dimensions=d), dimensions=e)
  to: reverse(x, dimensions=[dim for dim in range(x.rank) if (dim in d) != (dim in e)])

- rule: reverse-of-broadcast
  match: reverse(broadcast(x, dimensions=d), dimensions=e)
  to: broadcast(reverse(x, dimensions=[dim for dim in range(x.rank) if d[dim] in e]), dimensions=d)

- rule: reverse-of-transpose
  match: reverse(transpose(x, dimensions=p), dimensions=d)
  to: transpose(reverse(x, dimensions=sorted(compose(p, d))), dimensions=p)
