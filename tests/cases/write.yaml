raw_file_and_pipe:
  given: noise(1009, 2)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: write, path: y.bin}
    - {op: write, in: x, path: "-"}
  want: {y.bin: x, "-": x}
  tolerance: 0

format_beats_the_extension:
  given: ints(i32, 700)
  nodes:
    - {op: read, path: x.npy}
    - {op: write, path: y.out, format: raw}
  want: {y.out: x}

half_floats_round_to_even:
  given: np.r_[noise(900), f32([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 7e4, 1e-7, inf, nan])]
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: write, path: a.npy, dtype: float16}
    - {op: write, in: x, path: b.bin, dtype: bfloat16}
  want: {a: f16(x), b.bin: x.astype(bf16)}

complex_integers_are_packed:
  given: cnoise(1001) * 60
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: write, path: a.bin, dtype: cint8}
    - {op: write, in: x, path: b.bin, dtype: cint16}
  want:
    a.bin: saturate(x.view(f32), i8)
    b.bin: saturate(x.view(f32), i16)

cuint8_round_trips:
  given:
    x.bin: ints(u8, 3002)
  nodes:
    - {op: read, path: x.bin, dtype: cuint8}
    - {op: write, path: y.bin, dtype: cuint8}
  want: {y.bin: x}

bits_are_packed_and_saturate:
  given: ints(i16, 4008, low=-10, high=18)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: write, path: a.bin, dtype: uint1}
    - {op: write, in: x, path: b.bin, dtype: uint2}
    - {op: write, in: x, path: c.bin, dtype: uint4}
    - {op: write, in: x, path: d.bin, dtype: int4}
  want:
    a.bin: pack(x.clip(0, 1), 1)
    b.bin: pack(x.clip(0, 3), 2)
    c.bin: pack(x.clip(0, 15), 4)
    d.bin: pack(x.clip(-8, 7), 4)

bits_are_packed_after_select:
  given: rng.permutation(np.arange(4000)).astype(i16)
  nodes:
    - {op: read, path: x.npy}
    - {op: select, where: x < 1600}
    - {op: expr, expr: x & 3}
    - {op: write, path: y.bin, dtype: uint2}
  want: {y.bin: "pack(x[x < 1600] & 3, 2)"}

json_nests_and_loses_no_digits:
  given: "put(rng.normal(size=(40, 2, 3)), {3: nan, 5: inf, 6: -inf, 7: 1e-300})"
  nodes:
    - {op: read, path: x.npy}
    - {op: write, path: y.json}
  want: {y.json: x}
  tolerance: 0

json_of_other_types:
  given:
    a: cnoise(7, 2)
    b: ints(u64, 9)
    c: ints(i64, 9)
    d: noise(9) > 0
    e: noise(0)
  nodes:
    - {op: read, path: a.npy}
    - {op: write, path: a.json}
    - {op: read, path: b.npy}
    - {op: write, path: b.json}
    - {op: read, path: c.npy}
    - {op: write, path: c.json}
    - {op: read, path: d.npy}
    - {op: write, path: d.json}
    - {op: read, path: e.npy}
    - {op: write, path: e.json}
  want: {a.json: a, b.json: b, c.json: c, d.json: d, e.json: e}
  tolerance: 0

json_of_one_number:
  given: np.arange(1000)
  nodes:
    - {op: read, path: x.npy}
    - {op: reduce, by: sum}
    - {op: write, path: y.json}
  want: {y.json: 499500}

csv_has_a_line_for_each_frame:
  given:
    a: noise(300, 3)
    b: ints(i64, 300)
  nodes:
    - {op: read, path: a.npy}
    - {op: write, path: a.csv}
    - {op: read, path: b.npy}
    - {op: write, path: b.csv}
  want: {a.csv: a, b.csv: b}
  tolerance: 0

csv_of_a_record_has_a_header:
  given: noise(1000) + 3
  nodes:
    - {op: read, path: x.npy}
    - {op: stats}
    - {op: write, path: y.csv}
  want: {y.csv: stats(x)}
  tolerance: 1000
