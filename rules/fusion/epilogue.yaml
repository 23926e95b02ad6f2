# An epilogue kernel is a product with the elementwise ops after it, and in its prologue the cheap ones before.

- rule: product-with-epilogue
  for: {op: [dot, convolution]}
  fuse: op(a, b)
  starts: epilogue
  into: epilogue
  operands: {a: prologue, b: prologue}

- rule: index-map-in-prologue
  for: {op: [broadcast, slice, dynamic_slice]}
  fuse: op(*xs)
  into: prologue
  operands: {xs: prologue}
