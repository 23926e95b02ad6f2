# Convolutions that are dots, that share an input, or that do more work than they need.

- rule: pointwise-convolution-as-dot      # a 1x1 window mixes the features of each pixel that it lands on
  match: convolution(x, w, window=window, dim_labels=n, feature_group_count=1, batch_group_count=1)
  let:
    e: pointwise_einsum(n)
    pixels: slice(x, slice=[(0, size, v.stride) for size, v in zip(x.dims, input_window(window, n))])
    matrix: reshape(w, shape=compose(w.dims, others(w, n.kernel_spatial)))
  when: all(v.size == v.lhs_dilate == 1 and v.low == v.high == 0 for v in window)
  to: transpose(dot(pixels, matrix, operand_precision=root.operand_precision, **e.attrs), dimensions=e.order)
  grows: 1

- rule: whole-image-convolution-as-dot    # the window has just one place, and covers all of the input
  match: convolution(x, w, window=window, dim_labels=n, feature_group_count=1, batch_group_count=1)
  let:
    product: >
      dot(x, w, operand_precision=root.operand_precision,
          lhs_contracting_dims=(*n.input_spatial, n.input_feature),
          rhs_contracting_dims=(*n.kernel_spatial, n.kernel_input))
  when:
    - compose(x.dims, n.input_spatial) == compose(w.dims, n.kernel_spatial)
    - all(v.lhs_dilate == v.rhs_dilate == 1 and v.low == v.high == 0 and not v.rhs_reversal for v in window)
  to: reshape(transpose(product, dimensions=ranks((n.output_batch, n.output_feature))))

- rule: merge-convolutions                # two sets of filters on one input are one larger set
  match:
    - convolution(x, a, dim_labels=n, **attrs)
    - (second := convolution(x, b, dim_labels=n, **attrs))
  let:
    both: convolution(x, concatenate(a, b, dimensions=[n.kernel_output]), dim_labels=n, **attrs)
    dim: n.output_feature
  when: root.dtype == second.dtype and root.feature_group_count == root.batch_group_count == 1
  to:
    - slice(both, slice=along(both, dim, 0, root.dims[dim]))
    - slice(both, slice=along(both, dim, root.dims[dim], both.dims[dim]))
  grows: 1

- rule: split-convolution
  match: convolution(x, concatenate(*ws, dimensions=d), dim_labels=n, **attrs)
  when: d[0] == n.kernel_output and root.feature_group_count == root.batch_group_count == 1
  to: concatenate(*[convolution(x, w, dim_labels=n, **attrs) for w in ws], dimensions=[n.output_feature])
  grows: 1

- rule: slice-before-convolution          # some images and some features need only those images and those filters
  match: slice(y := convolution(x, w, dim_labels=n, **attrs), slice=r)
  when:
    - y.feature_group_count == y.batch_group_count == 1
    - not any(dim in n.output_spatial for dim in narrowed(y, root))
  to: >
    convolution(slice(x, slice=along(x, n.input_batch, *r[n.output_batch])),
                slice(w, slice=along(w, n.kernel_output, *r[n.output_feature])), dim_labels=n, **attrs)
  grows: true

# The next two change which zeros are multiplied, and 0 * inf is NaN.
- rule: gaps-in-kernel-as-dilation
  match: convolution(x, pad(w, splat(0), padding=p), window=window, dim_labels=n, **attrs)
  let:
    gaps: >
      [p[dim].interior for dim in n.kernel_spatial]
  when: all(e.low == e.high == 0 for e in p) and all(dim in n.kernel_spatial for dim in padded_dims(p))
  to: convolution(x, w, window=dilated_window(window, compose(w.dims, n.kernel_spatial), gaps), dim_labels=n, **attrs)
  inexact: [real]

- rule: slide-image-over-kernel           # convolution commutes, and a window larger than the image is mostly padding
  match: convolution(x, w, window=window, dim_labels=n, feature_group_count=1, batch_group_count=1)
  let:
    image: compose(x.dims, n.input_spatial)
  when: 0 < prod(image) < prod(v.size for v in window)
  to: >
    convolution(reverse(w, dimensions=[dim for dim, v in zip(n.kernel_spatial, window) if not v.rhs_reversal]), x,
                window=exchanged_window(window, image), dim_labels=exchanged_labels(n),
                operand_precision=reversed(root.operand_precision))
  inexact: [real]
