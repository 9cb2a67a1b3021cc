images:
  given: noise(7, 37, 65)
  steps: {op: transpose, axes: [0, 2, 1]}
  want: x.transpose(0, 2, 1)

three_axes:
  given: ints(u8, 50, 3, 4, 5)
  steps: {op: transpose, axes: [0, 3, 1, 2]}
  want: x.transpose(0, 3, 1, 2)

widest_elements_then_an_index:
  given: c128(cnoise(31, 2, 5))
  steps:
    - {op: transpose, axes: [0, 2, 1]}
    - {op: expr, expr: x + index(1)}
  want: x.transpose(0, 2, 1) + np.arange(5)[:, None]

unchanged_order:
  given: noise(300, 3)
  steps: {op: transpose, axes: [0, 1]}
  want: x
