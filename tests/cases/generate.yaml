types_are_64_bit:
  nodes:
    - {op: generate, frames: 500, expr: i * i}
    - {op: write, path: a.npy}
    - {op: generate, frames: 500, expr: i / 3}
    - {op: write, path: b.npy}
    - {op: generate, frames: 500, expr: i * 1j}
    - {op: write, path: c.npy}
    - {op: generate, frames: 500, expr: i % 3 == 0}
    - {op: write, path: d.npy}
  want:
    a: np.arange(500)**2
    b: np.arange(500) / 3
    c: np.arange(500) * 1j
    d: np.arange(500) % 3 == 0

i_is_the_flat_index:
  nodes:
    - {op: generate, frames: 101, frame: [2, 3], expr: i, dtype: int16}
    - {op: write, path: y.npy}
  want: np.arange(606, dtype=i16).reshape(-1, 2, 3)

index_and_shape:
  nodes:
    - {op: generate, frames: 101, frame: [5], expr: index(0) * 100 + index(1) + shape(0) * shape(1)}
    - {op: write, path: y.npy}
  want: np.arange(101)[:, None] * 100 + np.arange(5) + 505

constant:
  nodes:
    - {op: generate, frames: 777, expr: "2.5", dtype: float32}
    - {op: write, path: y.npy}
  want: np.full(777, 2.5, f32)

no_frames:
  nodes:
    - {op: generate, frames: 0, frame: [3], expr: i}
    - {op: write, path: y.npy}
  want: np.zeros((0, 3), i64)

any_part_is_made_alone:
  nodes:
    - {op: generate, frames: 1000000000000, expr: i}
    - {op: slice, start: 4294967000, stop: 4294968000}
    - {op: write, path: y.npy}
  want: np.arange(4294967000, 4294968000)

phase_is_right_after_ten_billion_samples:
  nodes:
    - {op: generate, frames: 10000000500, expr: "1", dtype: complex64}
    - {op: expr, expr: x * exp(2j * pi * 0.1 * i)}
    - {op: slice, start: 10000000000}
    - {op: write, path: y.npy}
  want: c64(np.exp(2j * pi * 0.1 * np.arange(500)))
  tolerance: 64
