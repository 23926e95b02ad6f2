# Two kernels that touch the same array may become one kernel with several results. `a` and `b` are what they write.

- rule: share-a-loop
  share: loop
  when: a.size == b.size

- rule: share-rows                        # a row's statistics go with the row, and two column sums with each other
  share: rows
  with: [loop, rows]

- rule: share-an-epilogue
  share: epilogue
  with: [loop, epilogue]
  when: a.size == b.size
