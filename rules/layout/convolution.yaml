# A convolution's labels name any order of dimensions, so it absorbs every transpose around it.

- rule: convolution-of-transposed-input
  match: convolution(transpose(x, dimensions=p), w, dim_labels=labels, **attrs)
  to: convolution(x, w, dim_labels=relabel(labels, "input", p), **attrs)

- rule: convolution-of-transposed-kernel
  match: convolution(x, transpose(w, dimensions=p), dim_labels=labels, **attrs)
  to: convolution(x, w, dim_labels=relabel(labels, "kernel", p), **attrs)

- rule: transposed-convolution
  match: transpose(convolution(x, w, dim_labels=labels, **attrs), dimensions=p)
  to: convolution(x, w, dim_labels=relabel(labels, "output", inverse(p)), **attrs)

- rule: convolution-of-reversed-kernel
  match: convolution(x, reverse(w, dimensions=d), window=window, dim_labels=labels, **attrs)
  when: all(dim in labels.kernel_spatial for dim in d)
  to: convolution(x, w, window=reverse_window(window, labels, d), dim_labels=labels, **attrs)
