# Windowed reductions that are simpler ones.

- rule: disjoint-windows-as-reduce        # split each dimension into the windows and the places within one
  match: reduce_window(x, init, window=window, to_apply=f)
  let:
    tiled: slice(x, slice=[(0, n * w.size) for n, w in zip(root.dims, window)])
    split: reshape(tiled, shape=interleave(root.dims, [w.size for w in window]))
  when:
    - root.size > 0
    - all(w.low == w.high == 0 and w.lhs_dilate == w.rhs_dilate == 1 for w in window)
    - all(w.stride == w.size or n == 1 for n, w in zip(root.dims, window))
  to: reduce(split, init, dimensions=range(1, split.rank, 2), to_apply=f)

- rule: window-of-one-element             # it only pads and skips
  match: reduce_window(x, init, window=window, to_apply=f)
  let:
    spread: pad(x, init, padding=[(w.low, w.high, w.lhs_dilate - 1) for w in window])
  when: root.size > 0 and is_identity_of(f, init) and all(w.size == 1 for w in window)
  to: slice(spread, slice=[(0, size, w.stride) for size, w in zip(spread.dims, window)])
  inexact: [signed-zero]

- rule: separate-window                   # an m x n window is an m x 1 and then a 1 x n: m + n steps, not m n
  match: reduce_window(x, init, window=window, to_apply=f)
  let:
    wide: >
      [dim for dim, w in enumerate(window) if w.size > 1]
    first: reduce_window(x, init, window=window_along(window, wide[:1]), to_apply=f)
  when: len(wide) > 1 and is_identity_of(f, init)
  to: reduce_window(first, init, window=window_along(window, others(x, wide[:1])), to_apply=f)
  inexact: [reassociate]
  grows: 2

- rule: slice-before-window               # the last of a running total is a plain sum
  match: slice(reduce_window(x, init, window=window, to_apply=f), slice=r)
  let:
    each: >
      [slice_then_window(size, w, taken) for size, w, taken in zip(x.dims, window, r)]
  when: root.size > 0
  to: reduce_window(slice(x, slice=[dim.taken for dim in each]), init, window=[dim.window for dim in each], to_apply=f)
  grows: true
