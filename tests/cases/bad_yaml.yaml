unknown_key_with_a_suggestion:
  given: noise(4, 8)
  steps: {op: fft, windw: hann}
  refused: [windw, "'window'"]
  line: 3

unknown_op_with_a_suggestion:
  given: noise(4)
  steps: {op: redcue, by: sum}
  refused: [redcue, reduce]
  line: 3

node_without_an_op:
  given: noise(4)
  steps: {expr: x}
  refused: [op]
  line: 3

unknown_top_level_key:
  job: |
    nodes:
      - {op: generate, frames: 1, expr: i}
      - {op: write, path: y.npy}
    runtim: {threads: 1}
  refused: [runtim]
  line: 4

unknown_runtime_key:
  job: |
    runtime:
      device_memroy: 1GiB
    nodes:
      - {op: generate, frames: 1, expr: i}
      - {op: write, path: y.npy}
  refused: [device_memroy, device_memory]
  line: 2

bad_size:
  job: |
    runtime: {host_memory: 12 parsecs}
    nodes:
      - {op: generate, frames: 1, expr: i}
      - {op: write, path: y.npy}
  refused: [parsecs]
  line: 1

duplicate_key:
  job: |
    nodes:
      - op: generate
        frames: 1
        expr: i
        frames: 2
      - {op: write, path: y.npy}
  refused: [frames]
  line: 5

number_with_trailing_letters:
  job: |
    nodes:
      - {op: generate, frames: 12x, expr: i}
      - {op: write, path: y.npy}
  refused: []
  line: 2

empty_value_points_at_its_key:
  job: |
    nodes:
      - op: generate
        frames:
        expr: i
      - {op: write, path: y.npy}
  refused: [frames]
  line: 3

numbers_are_decimal:
  job: |
    nodes:
      - {op: generate, frames: 010, frame: [08], expr: i}
      - {op: write, path: a.npy}
      - {op: generate, frames: 1e3, expr: i}
      - {op: write, path: b.npy}
  want: {a: "np.arange(80).reshape(10, 8)", b: np.arange(1000)}

byte_order_mark_and_aliases_are_accepted:
  job: "\uFEFFnodes:\n  - {op: generate, frames: &n 3, frame: [*n], expr: i}\n\
    \  - {op: write, path: y.npy}"
  want: np.arange(9).reshape(3, 3)

merge_key:
  job: |
    nodes:
      - &ramp {op: generate, frames: 1, expr: i}
      - {<<: *ramp, frames: 2}
      - {op: write, path: y.npy}
  refused: ["<<"]
  line: 3

alias_cycle:
  job: "nodes: &a [*a]"
  refused: []

alias_explosion:
  job: |
    params:
      a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
      b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]
      c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b]
      d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c]
      e: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d]
      f: &f [*e, *e, *e, *e, *e, *e, *e, *e, *e, *e]
      g: &g [*f, *f, *f, *f, *f, *f, *f, *f, *f, *f]
      h: &h [*g, *g, *g, *g, *g, *g, *g, *g, *g, *g]
    nodes: [*h, *h, *h, *h, *h, *h, *h, *h, *h, *h]
  refused: []

second_document:
  job: |
    nodes:
      - {op: generate, frames: 1, expr: i}
      - {op: write, path: y.npy}
    ---
    nodes: []
  refused: [document]

lone_comma:
  job: ","
  refused: []

empty_file:
  job: ""
  refused: []

no_nodes:
  job: "nodes: []"
  refused: [node]

unclosed_bracket:
  job: |
    nodes:
      - {op: generate, frames: 1, expr: i
      - {op: write, path: y.npy}
  refused: []

unquoted_expression_with_a_comma:
  job: |
    nodes:
      - {op: generate, frames: 1, expr: maximum(i, 0)}
      - {op: write, path: y.npy}
  refused: [quot]
  line: 2

expression_read_as_a_tag:
  job: |
    nodes:
      - op: generate
        frames: 1
        expr: !i i
      - {op: write, path: y.npy}
  refused: [quot]
  line: 4

unknown_param:
  given: noise(8)
  steps: {op: reshape, frame: [$bins]}
  refused: [bins]
  line: 3

required_param:
  job: |
    params: {length: null}
    nodes:
      - {op: generate, frames: $length, expr: i}
      - {op: write, path: y.npy}
  refused: [length]
