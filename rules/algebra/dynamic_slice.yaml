# Slices and updates at computed starts. Each start is clamped so that the whole window lies inside the array.

- rule: dynamic-slice-at-known-place      # a start is constant, or out of range, or has no room to move
  match: dynamic_slice(x, *starts)
  let:
    place: known_window(x, root.dims, starts)
  when: place is not None
  to: slice(x, slice=place)

- rule: dynamic-slice-of-dynamic-slice    # each clamps for itself, so the starts cannot simply be added
  match: dynamic_slice(y := dynamic_slice(x, *inner), *outer, dynamic_slice_sizes=sizes)
  to: >
    dynamic_slice(x, *[
      add(convert(clamp(splat(0), i, splat(min(whole - part, highest(i.dtype)))), dtype=s64),
          convert(clamp(splat(0), j, splat(min(part - size, highest(j.dtype)))), dtype=s64))
      for i, j, whole, part, size in zip(inner, outer, x.dims, y.dims, sizes)], dynamic_slice_sizes=sizes)
  grows: 1

- rule: dynamic-slice-of-broadcast
  match: dynamic_slice(broadcast(x, dimensions=d), *starts)
  let:
    part: dynamic_slice(x, *compose(starts, d), dynamic_slice_sizes=compose(root.dims, d))
  to: broadcast(x if x.dims == part.dims else part, dimensions=d)

- rule: dynamic-slice-of-iota
  match: dynamic_slice(y := iota(iota_dimension=d), *starts)
  let:
    room: min(y.dims[d] - root.dims[d], highest(starts[d].dtype))
  when: is_integer(root)
  to: add(iota(iota_dimension=d), broadcast(convert(clamp(splat(0), starts[d], splat(room))), dimensions=[]))

- rule: dynamic-slice-before-transpose
  match: dynamic_slice(transpose(x, dimensions=p), *starts)
  to: >
    transpose(dynamic_slice(x, *compose(starts, inverse(p)), dynamic_slice_sizes=compose(root.dims, inverse(p))),
              dimensions=p)
  grows: true

- rule: dynamic-slice-before-dot          # as for a plain slice: the rest of the product is never needed
  match: dynamic_slice(y := dot(a, b, **attrs), *starts)
  let:
    e: einsum_of(y, a)
    zero: splat(0, shape=starts[0].shape)
    rows: >
      dynamic_slice(a, *[zero if i in e.summed else starts[i] for i in e.lhs],
                    dynamic_slice_sizes=[n if i in e.summed else root.dims[i] for i, n in zip(e.lhs, a.dims)])
    columns: >
      dynamic_slice(b, *[zero if i in e.summed else starts[i] for i in e.rhs],
                    dynamic_slice_sizes=[n if i in e.summed else root.dims[i] for i, n in zip(e.rhs, b.dims)])
  when: starts
  to: dot(rows, columns, **attrs)
  grows: true

- rule: read-what-was-written
  match: dynamic_slice(dynamic_update_slice(x, update, *starts), *starts)
  when: update.dims == root.dims
  to: update

- rule: write-what-was-read
  match: dynamic_update_slice(x, dynamic_slice(x, *starts), *starts)
  to: x

- rule: overwritten-update
  match: dynamic_update_slice(dynamic_update_slice(x, old, *starts), new, *starts)
  when: all(a <= b for a, b in zip(old.dims, new.dims))
  to: dynamic_update_slice(x, new, *starts)

- rule: whole-update
  match: dynamic_update_slice(x, update, *starts)
  when: update.dims == x.dims
  to: update

- rule: update-of-constant-as-pad
  match: dynamic_update_slice(splat(c), update, *starts)
  let:
    place: known_window(root, update.dims, starts)
  when: place
  to: pad(update, splat(c), padding=[(r.start, size - r.limit) for r, size in zip(place, root.dims)])

- rule: update-as-concatenate             # which a later slice can see through
  match: dynamic_update_slice(x, update, *starts)
  let:
    place: known_window(x, update.dims, starts)
    d: narrowed(x, update)
    before: slice(x, slice=along(x, d[0], 0, place[d[0]].start))
    after: slice(x, slice=along(x, d[0], place[d[0]].limit, x.dims[d[0]]))
  when: place and len(d) == 1 and update.size > 0
  to: concatenate(*[part for part in (before, update, after) if part.size > 0], dimensions=d)
  grows: 1
