unknown_input:
  given: noise(4)
  steps: {op: expr, in: nowhere, expr: x}
  refused: [nowhere]
  line: 3

duplicate_name:
  given: noise(4)
  steps:
    - {op: expr, expr: x, name: twin}
    - {op: expr, expr: x, name: twin}
  refused: [twin]
  line: 4

cycle:
  nodes:
    - {op: expr, in: b, expr: x, name: a}
    - {op: expr, in: a, expr: x, name: b}
    - {op: write, path: y.npy}
  refused: [cycle]

first_node_has_no_input:
  nodes:
    - {op: expr, expr: x}
    - {op: write, path: y.npy}
  refused: []
  line: 2

unused_result:
  given: noise(4)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: write, path: y.npy}
    - {op: stats, in: data}
  refused: []
  line: 4

unequal_lengths:
  given: {a: noise(41), b: noise(43)}
  formulas: {a + b: None}
  refused: ["41", "43"]
  line: 4

unequal_frames:
  given: {a: "noise(4, 3)", b: "noise(4, 5)"}
  formulas: {a + b: None}
  refused: []
  line: 4

frames_of_unequal_rank:
  given: {a: "noise(4, 3)", b: "noise(4, 3, 3)"}
  formulas: {a + b: None}
  refused: []
  line: 4

unused_expression_input:
  given: noise(4)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: expr, in: {x: data, spare: data}, expr: x}
    - {op: write, path: y.npy}
  refused: [spare]
  line: 3

unknown_name_in_an_expression:
  given: noise(4)
  steps: {op: expr, expr: x + gian}
  refused: [gian]
  line: 3

unknown_function:
  given: noise(4)
  steps: {op: expr, expr: sqr(x)}
  refused: [sqr]

wrong_argument_count:
  given: noise(4)
  steps: {op: expr, expr: arctan2(x)}
  refused: [arctan2]

unfinished_expression:
  given: noise(4)
  steps: {op: expr, expr: (x + }
  refused: []
  line: 3

bare_comparison_beside_and:
  given: ints(i8, 4)
  steps: {op: expr, expr: x > 0 & x < 5}
  refused: ["(x > 0)"]

bitwise_operator_on_floats:
  given: noise(4)
  steps: {op: expr, expr: x & 1}
  refused: ["&"]

entry_outside_the_frame:
  given: noise(4, 3)
  steps: {op: expr, expr: "x[3]"}
  refused: []
  line: 3

unknown_field:
  given: noise(4)
  steps:
    - {op: stats}
    - {op: expr, expr: x.average}
  refused: [average]

imaginary_part_dropped:
  given: cnoise(4)
  steps: {op: expr, expr: x, dtype: float32}
  refused: [imag]

unknown_dtype:
  given: noise(4)
  steps: {op: expr, expr: x, dtype: float33}
  refused: [float33]

negative_length:
  nodes:
    - {op: generate, frames: -1, expr: i}
    - {op: write, path: y.npy}
  refused: [frames]

reshape_leaves_a_tail:
  given: noise(10)
  steps: {op: reshape, frame: [4]}
  refused: [tail]

reshape_mixes_channels_with_time:
  given: noise(1024, 2)
  steps: {op: reshape, frame: [1024]}
  refused: [flatten]

reshape_to_no_elements:
  given: noise(8)
  steps: {op: reshape, frame: [0]}
  refused: []
  line: 3

reshape_to_more_elements_than_64_bits_count:
  given: noise(8)
  steps: {op: reshape, frame: [4294967296, 4294967296, 4], tail: drop}
  refused: []
  line: 3

real_fft_of_complex:
  given: cnoise(2, 8)
  steps: {op: fft, real: true}
  refused: [complex]

unknown_window:
  given: noise(2, 8)
  steps: {op: fft, window: skylight}
  refused: [skylight]

unknown_reduction:
  given: noise(8)
  steps: {op: reduce, by: avg}
  refused: [avg]

axis_out_of_range:
  given: noise(8, 2)
  steps: {op: reduce, by: sum, axis: 2}
  refused: [axis]

every_zero:
  given: noise(8)
  steps: {op: reduce, by: sum, every: 0}
  refused: [every]

stats_of_complex:
  given: cnoise(8)
  steps: {op: stats}
  refused: [complex]

slice_step_zero:
  given: noise(8)
  steps: {op: slice, step: 0}
  refused: [step]

transpose_repeats_an_axis:
  given: noise(8, 2, 2)
  steps: {op: transpose, axes: [0, 1, 1]}
  refused: []
  line: 3

fir_without_taps:
  given: noise(8)
  steps: {op: fir, taps: []}
  refused: [tap]

fir_cutoff_past_nyquist:
  given: noise(8)
  steps: {op: fir, taps: {lowpass: 1.5, n: 9}}
  refused: [lowpass]

fir_taps_file_missing:
  given: noise(8)
  steps: {op: fir, taps: absent.npy}
  refused: [absent.npy]

stencil_with_ragged_weights:
  given: noise(8, 8)
  steps: {op: stencil, weights: [[1, 2], [3]]}
  refused: []
  line: 3

stencil_with_more_axes_than_the_data:
  given: noise(8)
  steps: {op: stencil, weights: [[1, 2], [3, 4]]}
  refused: []
  line: 3

histogram_range_reversed:
  given: noise(8)
  steps: {op: histogram, bins: 4, range: [1, 0]}
  refused: [range]

select_by_a_number:
  given: noise(8)
  steps: {op: select, where: x + 1}
  refused: []
  line: 3

select_by_a_whole_frame:
  given: noise(8, 2)
  steps: {op: select, where: x > 0}
  refused: [frame]
