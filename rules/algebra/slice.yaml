# A slice moves towards the program's inputs, so that what it drops is never computed.

- rule: whole-slice
  match: slice(x)
  when: x.dims == root.dims
  to: x

- rule: slice-of-slice
  match: slice(slice(x, slice=inner), slice=outer)
  when: root.size > 0
  to: >
    slice(x, slice=[
      (a.start + b.start * a.stride, a.start + (b.limit - 1) * a.stride + 1, min(a.stride * b.stride, size))
      for a, b, size in zip(inner, outer, x.dims)])

- rule: slice-of-broadcast
  match: slice(broadcast(x, dimensions=d), slice=r)
  to: broadcast(slice(x, slice=compose(r, d)), dimensions=d)

- rule: slice-of-iota                     # a float iota rounds each number once, so it cannot be shifted
  match: slice(iota(iota_dimension=d), slice=r)
  let:
    count: iota(iota_dimension=d)
    from_zero: r[d].start == 0 and r[d].stride == 1
  when: from_zero or is_integer(root)
  to: count if from_zero else add(multiply(count, splat(r[d].stride)), splat(r[d].start))

- rule: slice-of-concatenate
  match: slice(concatenate(*xs, dimensions=d), slice=r)
  when: root.size > 0
  to: concatenate(*[slice(x, slice=part) for x, part in overlaps(xs, d[0], r)], dimensions=d)

- rule: slice-of-pad
  match: slice(pad(x, value, padding=p), slice=r)
  let:
    each: >
      [slice_then_pad(size, edges, taken) for size, edges, taken in zip(x.dims, p, r)]
    part: slice(x, slice=[dim.taken for dim in each])
  to: part if part.dims == root.dims else pad(part, value, padding=[dim.padding for dim in each])

- rule: slice-before-transpose
  match: slice(transpose(x, dimensions=p), slice=r)
  to: transpose(slice(x, slice=compose(r, inverse(p))), dimensions=p)
  grows: true

- rule: slice-before-reverse
  match: slice(reverse(x, dimensions=d), slice=r)
  when: root.size > 0
  to: reverse(slice(x, slice=from_other_end(x, d, r)), dimensions=d)
  grows: true

- rule: slice-before-reshape
  match: slice(y := reshape(x), slice=r)
  let:
    cut: narrowed(y, root)
    places: reshaped(cut, y, x)
  when:
    - places and root.size > 0
    - all(reshaped([dim], y, x) is not None for dim in cut) and len(places) == len(cut)
  to: reshape(slice(x, slice=ranges_at(x, places, compose(r, cut))))
  grows: true

- rule: slice-before-elementwise
  for: {op: [unary, binary, compare, select, clamp, convert]}
  match: slice(op(*xs, **attrs), slice=r)
  when: all(x.rank == root.rank for x in xs)
  to: op(*[slice(x, slice=r) for x in xs], **attrs)
  grows: true

- rule: slice-before-reduce
  match: slice(reduce(x, init, dimensions=d, to_apply=f), slice=r)
  to: reduce(slice(x, slice=ranges_at(x, others(x, d), r)), init, dimensions=d, to_apply=f)
  grows: true
