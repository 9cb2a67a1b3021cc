scalars:
  given: "put(noise(5003), {9: nan})"
  steps: {op: select, where: x > 0.5}
  want: x[x > 0.5]

frames_by_their_entries:
  given: ints(i16, 1009, 3)
  steps: {op: select, where: "(x[0] > 0) & (x[2] < x[1])"}
  want: x[(x[:, 0] > 0) & (x[:, 2] < x[:, 1])]

nothing_and_everything:
  given: noise(2003)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: select, where: x > 100}
    - {op: write, path: none.npy}
    - {op: select, in: x, where: x < 100}
    - {op: write, path: all.npy}
  want: {none: "x[:0]", all: x}

most_chunks_keep_nothing:
  given: "put(np.zeros(20011, f32), {0: 1, 9000: 2, 20010: 3})"
  steps: {op: select, where: x != 0}
  want: f32([1, 2, 3])

first_input_is_kept:
  given: noise(503, 8)
  nodes:
    - {op: read, path: x.npy, name: rows}
    - {op: reduce, by: max, axis: 1, name: peak}
    - {op: select, in: {row: rows, peak: peak}, where: peak > 1.5}
    - {op: write, path: y.npy}
  want: x[x.max(1) > 1.5]

positions_of_matches:
  given: noise(5003)
  nodes:
    - {op: generate, frames: 5003, expr: i, name: position}
    - {op: read, path: x.npy, name: data}
    - {op: select, in: {at: position, x: data}, where: x > 2}
    - {op: write, path: y.npy}
  want: np.flatnonzero(x > 2)

then_ops_with_halos_and_rates:
  given: noise(9001)
  steps:
    - {op: select, where: x > 0}
    - {op: fir, taps: [1, -1, 0.5]}
    - {op: reshape, frame: [16], tail: drop}
    - {op: fft, real: true}
  want: c64(np.fft.rfft(reframe(fir([1, -1, 0.5], x[x > 0]), [16])))

twice_with_the_new_index:
  given: ints(i16, 5003)
  steps:
    - {op: select, where: x > 0}
    - {op: select, where: (i % 3 == 0) & (x > 0)}
    - {op: scan}
  want: i64(x[x > 0][::3]).cumsum()

outliers_by_the_streams_own_statistics:
  given: rng.normal(size=5003)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: stats, name: whole}
    - {op: select, in: {x: data, s: whole}, where: abs(x - s.mean) > 2 * s.std}
    - {op: write, path: y.npy}
  want: x[abs(x - x.mean()) > 2 * x.std()]

from_results_with_no_stream_axis:
  given: ints(i32, 9, 500)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: max, name: most}
    - {op: reduce, in: x, by: min, name: least}
    - {op: reduce, in: x, by: mean, axis: null, name: mean}
    - {op: select, in: [most, least, mean], where: most + least > mean}
    - {op: write, path: y.npy}
  want: x.max(0)[i64(x.max(0)) + x.min(0) > x.mean()]
