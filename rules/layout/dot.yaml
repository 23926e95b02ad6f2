# A dot reads its operands in any order of dimensions, so it absorbs their transposes. Its result always lists the
# batch dimensions, then the lhs's free ones, then the rhs's.

- rule: dot-of-transposed-lhs
  match: dot(y := transpose(a, dimensions=p), b, lhs_batch_dims=batch, lhs_contracting_dims=summed, **attrs)
  when: is_increasing(compose(p, others(y, batch, summed)))
  to: dot(a, b, lhs_batch_dims=compose(p, batch), lhs_contracting_dims=compose(p, summed), **attrs)

- rule: dot-of-transposed-rhs
  match: dot(a, y := transpose(b, dimensions=p), rhs_batch_dims=batch, rhs_contracting_dims=summed, **attrs)
  when: is_increasing(compose(p, others(y, batch, summed)))
  to: dot(a, b, rhs_batch_dims=compose(p, batch), rhs_contracting_dims=compose(p, summed), **attrs)

- rule: transposed-dot                    # (A B)' = B' A'
  match: transpose(d := dot(a, b), dimensions=p)
  when: p == operands_exchanged(d, a)
  to: >
    dot(b, a,
        lhs_batch_dims=d.rhs_batch_dims, lhs_contracting_dims=d.rhs_contracting_dims,
        rhs_batch_dims=d.lhs_batch_dims, rhs_contracting_dims=d.lhs_contracting_dims,
        operand_precision=reversed(d.operand_precision))
