# An iota counts along one dimension, so whatever keeps that dimension whole gives another iota.

- rule: iota-of-one
  match: iota(iota_dimension=d)
  when: root.dims[d] == 1
  to: splat(0)

- rule: broadcast-of-iota
  match: broadcast(iota(iota_dimension=d), dimensions=e)
  to: iota(iota_dimension=e[d])

- rule: transpose-of-iota
  match: transpose(iota(iota_dimension=d), dimensions=p)
  to: iota(iota_dimension=inverse(p)[d])

- rule: reshape-of-iota
  match: reshape(x := iota(iota_dimension=d))
  let:
    e: reshaped([d], x, root)
  when: e is not None and len(e) == 1
  to: iota(iota_dimension=e[0])

- rule: convert-of-iota
  match: convert(x := iota(iota_dimension=d))
  when: is_integer(x) and root.dtype != pred and x.dims[d] - 1 <= highest(x.dtype)
  to: iota(iota_dimension=d)
