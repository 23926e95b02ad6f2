# A window that reaches from each element to one end repeats nearly all of its neighbour's work.

- rule: running-window-is-a-scan          # JAX's cumsum and its kin, in linear time rather than quadratic
  match: reduce_window(x, init, window=w, to_apply=f)
  when:
    - is_identity_of(f, init)
    - len(running_dims(x, w)) == 1
  let:
    d: running_dims(x, w)
    start: broadcast(init, shape=compose(x.dims, others(x, d)), dimensions=[])
  to: >
    get_tuple_element(
      scan(x, start, dimensions=d, num_carries=1, is_reverse=w[d[0]].high > 0, is_associative=True,
           to_apply=running(reducer_op(f), start.shape)),
      index=0)
  inexact: [signed-zero, reassociate]
