rows_times_a_small_matrix:
  given: {a: "noise(1009, 13)", b: "noise(13, 7)"}
  nodes: &product
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: y.npy}
  want: f32(wide(a) @ b)
  report: {passes: 1}

float64_wins:
  given: {a: "noise(101, 13)", b: "f64(noise(13, 7)) / 3"}
  nodes: *product
  want: a @ b

complex_times_real:
  given: {a: "cnoise(101, 13)", b: "noise(13, 7)"}
  nodes: *product
  want: c64(wide(a) @ b)

complex128:
  given: {a: "c128(cnoise(101, 13)) / 3", b: "cnoise(13, 7)"}
  nodes: *product
  want: a @ b

float16_is_summed_in_float32:
  given: {a: "f16(ints(i8, 19, 601, low=0, high=9))", b: "f16(ints(i8, 601, 515, low=0, high=3))"}
  nodes: *product
  want: f16(wide(a) @ wide(b))
  tolerance: 0

bfloat16_is_summed_in_float32:
  given: {a: "ints(i8, 23, 301, low=0, high=9)", b: "ints(i8, 301, 5, low=0, high=9)"}
  nodes:
    - {op: read, path: a.npy}
    - {op: expr, expr: x, dtype: bfloat16, name: a}
    - {op: read, path: b.npy}
    - {op: expr, expr: x, dtype: bfloat16, name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: y.npy, dtype: float32}
  want: f32((f32(a) @ f32(b)).astype(bf16))
  tolerance: 0

integers_count_as_floats:
  given: {a: "ints(u8, 101, 13)", b: "ints(i8, 13, 7)"}
  nodes: *product
  want: f32(a) @ f32(b)
  tolerance: 0

tf32:
  given: {a: "noise(256, 128)", b: "noise(128, 64)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: matmul, in: [a, b], precision: tf32}
    - {op: write, path: y.npy}
  want: f32(wide(a) @ b)
  tolerance: 8192

a_nan_spoils_only_its_row_and_column:
  given: {a: "put(noise(101, 13), {(5, 2): nan})", b: "put(noise(13, 7), {(1, 3): nan})"}
  nodes: *product
  want: f32(wide(a) @ b)

vectors:
  given: {a: "noise(211, 13)", u: "noise(211)", v: "cnoise(13)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: u.npy, name: u}
    - {op: read, path: v.npy, name: v}
    - {op: matmul, in: [a, v]}
    - {op: write, path: column.npy}
    - {op: matmul, in: [u, a]}
    - {op: write, path: row.npy}
    - {op: matmul, in: [v, v]}
    - {op: write, path: dot.npy}
  want: {column: c64(wide(a) @ v), row: f32(wide(u) @ a), dot: c64(wide(v) @ v)}

frames_of_rows:
  given: {a: "noise(53, 3, 13)", b: "noise(13, 7)"}
  nodes: *product
  want: f32(wide(a) @ b)

a_product_for_each_frame:
  given: {a: "noise(211, 3, 5)", b: "noise(211, 5, 2)"}
  nodes: *product
  want: f32(wide(a) @ b)

one_matrix_times_each_frame:
  given: {a: "cnoise(3, 5)", b: "cnoise(211, 5, 2)"}
  nodes: *product
  want: c64(wide(a) @ b)

one_vector_times_each_frame:
  given: {a: "noise(5)", b: "noise(211, 5, 2)"}
  nodes: *product
  want: f32(wide(a) @ b)

stacks_broadcast:
  given: {a: "noise(31, 1, 2, 3, 5)", b: "noise(4, 1, 5, 2)"}
  nodes: *product
  want: f32(wide(a) @ b)

no_rows:
  given: {a: "noise(0, 5)", b: "noise(5, 2)"}
  nodes: *product
  want: a @ b

factors_from_other_ops:
  given: noise(307, 6)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: mean, name: mean}
    - {op: select, in: x, where: "x[0] > 0", name: some}
    - {op: matmul, in: [some, mean]}
    - {op: write, path: y.npy}
  want: f32(x[x[:, 0] > 0] @ wide(x).mean(0))

rows_from_a_pipe:
  given: {b: "noise(13, 7)"}
  stdin: noise(1009, 13)
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [13], name: a}
    - {op: read, path: b.npy, stack: true, name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: y.npy}
  want: f32(wide(stdin) @ b)

matrix_from_a_pipe:
  given: {a: "noise(101, 13)"}
  stdin: noise(13, 7)
  nodes: &piped
    - {op: read, path: a.npy, name: a}
    - {op: read, path: "-", dtype: float32, frame: [7], name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: y.npy}
  want: f32(wide(a) @ stdin)

short_matrix_from_a_pipe:
  given: {a: "noise(101, 13)"}
  stdin: noise(12, 7)
  nodes: *piped
  fails: 2
  says: [the inner sizes differ (13 and 12)]

inner_sizes_differ:
  given: {a: "noise(11, 5)", b: "noise(6, 2)"}
  nodes: *product
  refused: ["can't multiply [11, 5] by [6, 2]", the inner sizes differ]

stacks_differ:
  given: {a: "noise(11, 2, 5)", b: "noise(6, 5, 2)"}
  nodes: *product
  refused: [don't broadcast]

one_input:
  given: noise(5, 5)
  steps: {op: matmul}
  refused: [takes two inputs]

tiles_go_straight_to_the_file:
  given: {a: "noise(211, 307)", b: "noise(307, 401)"}
  args: &small [--device-memory, 200KiB, --host-memory, 400KiB]
  nodes: *product
  want: f32(wide(a) @ b)
  report: {passes: 1, bytes_written: 338444}

tiles_are_staged:
  given: {a: "noise(1031, 1543)", b: "noise(1543, 1201)"}
  args: [--device-memory, 6MiB, --host-memory, 12MiB]
  nodes: *product
  want: f32(wide(a) @ b)

tiles_of_direct_reads:
  given: {a: "f64(noise(211, 307))", b: "f64(noise(307, 401))"}
  args: [--device-memory, 1MiB, --host-memory, 2MiB, --io, direct]
  nodes: *product
  want: a @ b

tiles_of_float16:
  given: {a: "f16(ints(i8, 101, 601, low=0, high=9))", b: "f16(ints(i8, 601, 515, low=0, high=3))"}
  args: *small
  nodes: *product
  want: f16(wide(a) @ wide(b))
  tolerance: 0

panels_are_widened_on_the_device:
  given: {a: "ints(i8, 211, 307)", b: "cnoise(307, 151).astype('>c8')"}
  args: *small
  nodes: *product
  want: c64(wide(a) @ b)
  report: {passes: 1}

tiles_between_other_ops:
  given: {b: "noise(307, 401)"}
  stdin: noise(67, 3, 307)
  args: *small
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [3, 307], name: a}
    - {op: read, path: b.npy}
    - {op: expr, expr: 2 * x, name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: "-"}
    - {op: reduce, by: max}
    - {op: write, path: y.npy}
  want: {"-": f32(wide(stdin) @ b * 2), y: "f32(wide(stdin) @ b * 2).max(0)"}

a_small_result_of_a_long_inner_axis:
  given: {a: "cnoise(5, 40009)", b: "noise(40009, 3)"}
  args: *small
  nodes: *product
  want: c64(wide(a) @ b)
  report: {passes: 1}

a_vector_larger_than_the_budget:
  given: {a: "noise(3, 100003)", b: "noise(100003)"}
  args: *small
  nodes: *product
  want: f32(wide(a) @ b)

a_stream_times_its_own_transpose:
  given: noise(20011, 7)
  args: *small
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: transpose, name: t}
    - {op: matmul, in: [t, x]}
    - {op: write, path: y.npy}
  want: f32(wide(x).T @ x)

tiles_of_a_packed_factor_in_another_output_type:
  given: {a: "ints(i8, 211, 307, low=-3, high=3)", b: "ints(u8, 307, 402, high=15)", packed.bin: "pack(b, 4)"}
  args: *small
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: packed.bin, dtype: uint4, frame: [402], name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: y.npy, dtype: int32}
  want: i32(a) @ i32(b)

tiles_of_an_empty_pipe:
  given: {b: "noise(307, 401)"}
  args: *small
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [307], name: a}
    - {op: read, path: b.npy, name: b}
    - {op: matmul, in: [a, b]}
    - {op: write, path: y.npy}
  want: noise(0, 401)

an_axis_that_keepdims_left_counts_as_in_numpy:
  given: {x: "noise(50, 4)", v: "noise(50, 1)", s: "noise(9, 4, 3)"}
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: max, keepdims: true, name: m}
    - {op: transpose, name: mt}
    - {op: matmul, in: [mt, m]}
    - {op: write, path: outer.npy}
    - {op: matmul, in: [m, mt]}
    - {op: write, path: inner.npy}
    - {op: read, path: v.npy, name: v}
    - {op: reduce, by: max, keepdims: true, name: one}
    - {op: matmul, in: [v, one]}
    - {op: write, path: scaled.npy}
    - {op: read, path: s.npy}
    - {op: reduce, by: max, keepdims: true, name: stack}
    - {op: matmul, in: [x, stack]}
    - {op: write, path: stacked.npy}
  want:
    outer: (m := x.max(0, keepdims=True)).T @ m
    inner: m @ m.T
    scaled: v @ v.max(0, keepdims=True)
    stacked: x @ s.max(0, keepdims=True)

padding_of_cuint8_adds_nothing:
  given: {a.bin: "ints(u8, 37, 833, 2)", b.bin: "ints(u8, 833, 84, 2)"}
  args: [--host-memory, 400KiB]
  nodes:
    - {op: read, path: a.bin, dtype: cuint8, frame: [833], name: a}
    - {op: read, path: b.bin, dtype: cuint8, frame: [84], name: b}
    - {op: matmul, in: [a, b], device: cpu}
    - {op: write, path: y.npy}
  want: c64(((a - 127.5) @ [1, 1j]) @ ((b - 127.5) @ [1, 1j]))
