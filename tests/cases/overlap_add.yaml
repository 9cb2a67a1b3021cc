undoes_windows_of_half_a_hop:
  given: noise(2048)
  steps:
    - {op: reshape, frame: [64], hop: 32}
    - {op: expr, expr: "x * sin(pi * index(1) / 64)**2"}
    - {op: overlap_add, hop: 32}
    - {op: slice, start: 32, stop: -32}
  want: x[32:-32]

hop_that_does_not_divide_the_window:
  given: cnoise(53, 10, 3)
  steps: {op: overlap_add, hop: 4}
  want: c64(overlap_add(wide(x), 4))

integers_do_not_wrap:
  given: ints(i8, 301, 7)
  steps: {op: overlap_add, hop: 2}
  want: overlap_add(i64(x), 2)

many_windows_overlap_on_a_pipe:
  stdin: put(noise(131, 101), {(60, 7):nan})
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [101]}
    - {op: overlap_add, hop: 3}
    - {op: write, path: y.npy}
  want: f32(overlap_add(f64(stdin), 3))

gaps:
  given: noise(101, 3)
  steps: {op: overlap_add, hop: 8}
  want: overlap_add(x, 8)

empty:
  given: noise(0, 8)
  steps: {op: overlap_add, hop: 4}
  want: noise(0)

no_windows:
  given: noise(9)
  steps: {op: overlap_add, hop: 4}
  refused: [must be windows]

few_long_windows:
  given: noise(2, 100000)
  steps: {op: overlap_add, hop: 2}
  want: f32(overlap_add(wide(x), 2))

windows_of_very_many_hops:
  given: {x: "ints(i8, 200, 700, 2)", z: "cnoise(70, 17001)"}
  nodes:
    - {op: read, path: x.npy}
    - {op: overlap_add, hop: 2}
    - {op: write, path: x2.npy}
    - {op: read, path: z.npy}
    - {op: overlap_add, hop: 1}
    - {op: write, path: z2.npy}
  want: {x2: "overlap_add(i64(x), 2)", z2: "c64(overlap_add(wide(z), 1))"}

few_long_windows_on_a_pipe:
  stdin: noise(3, 50000)
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [50000]}
    - {op: overlap_add, hop: 3}
    - {op: write, path: y.npy}
  want: f32(overlap_add(wide(stdin), 3))
