# Dots: the order of a chain, dots that share an operand, and what is or is not worth calling a dot.
#
# `einsum_of` names a dot's dimensions by indices, and `einsum` makes a dot from the indices of its operands and those
# to keep. Its result may list them in another order, which the closing `transpose` puts right.

# A chain of f16 keeps its order: the product that another order forms can overflow on ordinary data.
- rule: regroup-dots-to-the-right         # (A B) C = A (B C), or B (A C) if it is A that C contracts with
  match: dot(y := dot(a, b), c)
  let:
    outer: einsum_of(root, y)
    inner: einsum_of(y, a, outer.lhs)
    with_b: any(index in inner.rhs for index in outer.summed)
    near: inner.rhs if with_b else inner.lhs
    far: inner.lhs if with_b else inner.rhs
    first: einsum(near, outer.rhs, outer.result + far)
    second: einsum(far, first.result, outer.result)
    p: highest_precision(root, y)
  when: a.dtype == y.dtype == root.dtype != f16
  to: >
    transpose(
      dot(a if with_b else b, dot(b if with_b else a, c, operand_precision=p, **first.attrs),
          operand_precision=p, **second.attrs),
      dimensions=second.order)
  inexact: [reassociate]
  grows: true

- rule: regroup-dots-to-the-left          # A (B C) = (A B) C, or (A C) B if it is C that A contracts with
  match: dot(a, y := dot(b, c))
  let:
    outer: einsum_of(root, a)
    inner: einsum_of(y, b, outer.rhs)
    with_b: any(index in inner.lhs for index in outer.summed)
    near: inner.lhs if with_b else inner.rhs
    far: inner.rhs if with_b else inner.lhs
    first: einsum(outer.lhs, near, outer.result + far)
    second: einsum(first.result, far, outer.result)
    p: highest_precision(root, y)
  when: b.dtype == y.dtype == root.dtype != f16
  to: >
    transpose(
      dot(dot(a, b if with_b else c, operand_precision=p, **first.attrs), c if with_b else b,
          operand_precision=p, **second.attrs),
      dimensions=second.order)
  inexact: [reassociate]
  grows: true

- rule: merge-dots-sharing-lhs            # X A and X B are the two parts of X [A B]
  match:
    - dot(x, a, **attrs)
    - (second := dot(x, b, **attrs))
  let:
    free: others(a, root.rhs_batch_dims, root.rhs_contracting_dims)
    both: dot(x, concatenate(a, b, dimensions=free[-1:]), **attrs)
    dim: root.rank - 1
  when:
    - root.dtype == second.dtype
    - free and can_concatenate(free[-1], a, b)
  to:
    - slice(both, slice=along(both, dim, 0, root.dims[dim]))
    - slice(both, slice=along(both, dim, root.dims[dim], both.dims[dim]))
  grows: 1

- rule: merge-dots-sharing-rhs            # A W and B W are the two parts of [A; B] W
  match:
    - dot(a, w, **attrs)
    - (second := dot(b, w, **attrs))
  let:
    free: others(a, root.lhs_batch_dims, root.lhs_contracting_dims)
    both: dot(concatenate(a, b, dimensions=free[:1]), w, **attrs)
    dim: len(root.lhs_batch_dims)
  when:
    - root.dtype == second.dtype
    - free and can_concatenate(free[0], a, b)
  to:
    - slice(both, slice=along(both, dim, 0, root.dims[dim]))
    - slice(both, slice=along(both, dim, root.dims[dim], both.dims[dim]))
  grows: 1

- rule: split-dot-along-lhs               # [A; B] W = [A W; B W]
  match: dot(y := concatenate(*xs, dimensions=d), w, **attrs)
  when: d[0] in others(y, root.lhs_batch_dims, root.lhs_contracting_dims)
  to: concatenate(*[dot(x, w, **attrs) for x in xs], dimensions=compose(einsum_of(root, y).lhs, d))
  grows: 1

- rule: split-dot-along-rhs               # X [A B] = [X A, X B]
  match: dot(x, y := concatenate(*ws, dimensions=d), **attrs)
  when: d[0] in others(y, root.rhs_batch_dims, root.rhs_contracting_dims)
  to: concatenate(*[dot(x, w, **attrs) for w in ws], dimensions=compose(einsum_of(root, x).rhs, d))
  grows: 1

- rule: split-contraction-of-lhs          # [A B] [V; W] = A V + B W
  match: dot(concatenate(a, *rest, dimensions=d), w, **attrs)
  let:
    dim: compose(root.rhs_contracting_dims, positions(d, root.lhs_contracting_dims))[0]
    cut: a.dims[d[0]]
  when: rest and d[0] in root.lhs_contracting_dims and sums_in_own_type(root)
  to: >
    add(dot(a, slice(w, slice=along(w, dim, 0, cut)), **attrs),
        dot(concatenate(*rest, dimensions=d), slice(w, slice=along(w, dim, cut, w.dims[dim])), **attrs))
  inexact: [reassociate]
  grows: true

- rule: split-contraction-of-rhs          # [X Y] [A; B] = X A + Y B
  match: dot(x, concatenate(a, *rest, dimensions=d), **attrs)
  let:
    dim: compose(root.lhs_contracting_dims, positions(d, root.rhs_contracting_dims))[0]
    cut: a.dims[d[0]]
  when: rest and d[0] in root.rhs_contracting_dims and sums_in_own_type(root)
  to: >
    add(dot(slice(x, slice=along(x, dim, 0, cut)), a, **attrs),
        dot(slice(x, slice=along(x, dim, cut, x.dims[dim])), concatenate(*rest, dimensions=d), **attrs))
  inexact: [reassociate]
  grows: true

- rule: slice-before-dot                  # some rows and columns of A B need only those rows of A and columns of B
  match: slice(y := dot(a, b, **attrs), slice=r)
  let:
    e: einsum_of(y, a)
  to: dot(slice(a, slice=ranges_by_index(a, e.lhs, r)), slice(b, slice=ranges_by_index(b, e.rhs, r)), **attrs)
  grows: true

- rule: dot-of-broadcast-lhs              # equal rows give equal rows
  match: dot(y := broadcast(a, dimensions=d), b, operand_precision=p)
  let:
    old: einsum_of(root, y)
    new: einsum(compose(old.lhs, d), old.rhs, old.result)
  when: all(dim in d for dim in root.lhs_contracting_dims)
  to: >
    broadcast(transpose(dot(a, b, operand_precision=p, **new.attrs), dimensions=new.order),
              dimensions=sorted(new.result))

- rule: dot-of-broadcast-rhs
  match: dot(a, broadcast(b, dimensions=d), operand_precision=p)
  let:
    old: einsum_of(root, a)
    new: einsum(old.lhs, compose(old.rhs, d), old.result)
  when: all(dim in d for dim in root.rhs_contracting_dims)
  to: >
    broadcast(transpose(dot(a, b, operand_precision=p, **new.attrs), dimensions=new.order),
              dimensions=sorted(new.result))

- rule: lhs-constant-along-sum            # ones(m, k) B repeats the sums of B's columns
  match: dot(y := broadcast(a, dimensions=d), b, operand_precision=p)
  let:
    old: einsum_of(root, y)
    lone: without(old.summed, compose(old.lhs, d))
    sums: reduce(b, splat(0), dimensions=sorted(positions(lone, old.rhs)), to_apply=reducer("add", b.dtype))
    new: einsum(compose(old.lhs, d), without(old.rhs, lone), old.result)
  when: lone and a.dtype == root.dtype and sums_in_own_type(root)
  to: >
    broadcast(transpose(dot(a, sums, operand_precision=p, **new.attrs), dimensions=new.order),
              dimensions=sorted(new.result))
  inexact: [reassociate]

- rule: rhs-constant-along-sum
  match: dot(a, broadcast(b, dimensions=d), operand_precision=p)
  let:
    old: einsum_of(root, a)
    lone: without(old.summed, compose(old.rhs, d))
    sums: reduce(a, splat(0), dimensions=sorted(positions(lone, old.lhs)), to_apply=reducer("add", a.dtype))
    new: einsum(without(old.lhs, lone), compose(old.rhs, d), old.result)
  when: lone and a.dtype == root.dtype and sums_in_own_type(root)
  to: >
    broadcast(transpose(dot(sums, b, operand_precision=p, **new.attrs), dimensions=new.order),
              dimensions=sorted(new.result))
  inexact: [reassociate]

- rule: outer-product-as-multiply         # each sum has one term
  match: dot(a, b, lhs_contracting_dims=i, rhs_contracting_dims=j)
  let:
    e: einsum_of(root, a)
    rows: without(e.lhs, e.summed)
    columns: without(e.rhs, e.summed)
  when:
    - prod(compose(a.dims, i)) == 1 and a.dtype == root.dtype
    - is_increasing(rows) and is_increasing(columns)
  to: >
    multiply(broadcast(reshape(a, shape=compose(root.dims, rows)), dimensions=rows),
             broadcast(reshape(b, shape=compose(root.dims, columns)), dimensions=columns))
  inexact: [signed-zero]

- rule: matrix-times-vector-as-sum        # A v = sum over j of A[i, j] v[j]
  match: dot(a, v, lhs_batch_dims=batch, lhs_contracting_dims=summed)
  let:
    e: einsum_of(root, a)
    places: positions(e.rhs, e.lhs)
    terms: multiply(a, broadcast(reshape(v, shape=compose(a.dims, places)), dimensions=places, shape=a.shape))
  when:
    - a.dtype == root.dtype and sums_in_own_type(root)
    - all(v.dims[dim] == 1 for dim in others(v, root.rhs_batch_dims, root.rhs_contracting_dims))
    - is_increasing(places) and is_increasing(without(e.lhs, e.summed))
  to: reshape(reduce(terms, splat(0), dimensions=sorted(summed), to_apply=reducer("add", a.dtype)))
  inexact: [reassociate]
  grows: 1

- rule: vector-times-matrix-as-sum        # v' B = sum over i of v[i] B[i, j]
  match: dot(v, b, rhs_batch_dims=batch, rhs_contracting_dims=summed)
  let:
    e: einsum_of(root, v)
    places: positions(e.lhs, e.rhs)
    terms: multiply(broadcast(reshape(v, shape=compose(b.dims, places)), dimensions=places, shape=b.shape), b)
  when:
    - b.dtype == root.dtype and sums_in_own_type(root)
    - all(v.dims[dim] == 1 for dim in others(v, root.lhs_batch_dims, root.lhs_contracting_dims))
    - is_increasing(places) and is_increasing(without(e.rhs, e.summed))
  to: reshape(reduce(terms, splat(0), dimensions=sorted(summed), to_apply=reducer("add", b.dtype)))
  inexact: [reassociate]
  grows: 1

- rule: sum-of-products-as-dot            # sum over k of A[i, k] B[k, j] = A B
  match: >
    reduce(y := multiply(broadcast(a, dimensions=i), broadcast(b, dimensions=j)), init, dimensions=d, to_apply=f)
  let:
    e: einsum(i, j, others(y, d))
  when:
    - is_sum(f, init)
    - all(dim in i and dim in j for dim in d) and not others(y, i, j)
  to: transpose(dot(a, b, operand_precision=("highest", "highest"), **e.attrs), dimensions=e.order)
  inexact: [reassociate]
  grows: 1
