complex:
  given: cnoise(53, 64)
  steps: {op: fft}
  want: c64(np.fft.fft(c128(x)))

prime_length_in_double:
  given: c128(cnoise(11, 251))
  steps: {op: fft}
  want: np.fft.fft(x)
  tolerance: 64

prime_length:
  given: cnoise(23, 1009)
  steps: {op: fft}
  want: c64(np.fft.fft(c128(x)))
  tolerance: 64

inverse_of_a_length_with_a_large_prime:
  given: cnoise(23, 3, 74)
  steps: {op: fft, inverse: true}
  want: c64(np.fft.ifft(c128(x)))
  tolerance: 64

length_one:
  given: cnoise(300, 1)
  steps: {op: fft}
  want: x

inverse_is_scaled:
  given: cnoise(31, 60)
  steps: {op: fft, inverse: true}
  want: c64(np.fft.ifft(c128(x)))

real_input_gives_the_full_spectrum:
  given: ints(i16, 31, 32)
  steps: {op: fft}
  want: c64(np.fft.fft(x))

wide_integers_give_complex128:
  given: ints(i32, 31, 32)
  steps: {op: fft, real: true}
  want: np.fft.rfft(x)

real_of_odd_length:
  given: noise(31, 45)
  steps: {op: fft, real: true}
  want: c64(np.fft.rfft(f64(x)))

inverse_real:
  given: cnoise(31, 17)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: fft, real: true, inverse: true}
    - {op: write, path: even.npy}
    - {op: fft, in: x, real: true, inverse: true, n: 33}
    - {op: write, path: odd.npy}
    - {op: write, in: x, path: untouched.npy}
  want:
    even: f32(np.fft.irfft(c128(x)))
    odd: f32(np.fft.irfft(c128(x), 33))
    untouched: x

n_pads_or_cuts:
  given: cnoise(31, 20)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: fft, n: 32}
    - {op: write, path: padded.npy}
    - {op: fft, in: x, n: 12}
    - {op: write, path: cut.npy}
  want:
    padded: c64(np.fft.fft(c128(x), 32))
    cut: c64(np.fft.fft(c128(x), 12))

shift_centres_the_frequency_side:
  given: cnoise(31, 15)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: fft, shift: true}
    - {op: write, path: forward.npy}
    - {op: fft, in: x, shift: true, inverse: true}
    - {op: write, path: inverse.npy}
  want:
    forward: c64(np.fft.fftshift(np.fft.fft(c128(x)), -1))
    inverse: c64(np.fft.ifft(np.fft.ifftshift(c128(x), -1)))

windows_are_periodic:
  given: rng.normal(size=(13, 48))
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: fft, window: hann}
    - {op: write, path: a.npy}
    - {op: fft, in: x, window: hamming}
    - {op: write, path: b.npy}
    - {op: fft, in: x, window: blackman}
    - {op: write, path: c.npy}
    - {op: fft, in: x, window: blackmanharris}
    - {op: write, path: d.npy}
  want:
    a: np.fft.fft(x * signal.get_window('hann', 48))
    b: np.fft.fft(x * signal.get_window('hamming', 48))
    c: np.fft.fft(x * signal.get_window('blackman', 48))
    d: np.fft.fft(x * signal.get_window('blackmanharris', 48))

window_with_a_parameter:
  given: noise(13, 48)
  steps: {op: fft, real: true, window: [kaiser, 8.6]}
  want: c64(np.fft.rfft(x * signal.get_window(('kaiser', 8.6), 48)))

inner_axis:
  given: cnoise(13, 16, 3)
  steps: {op: fft, axis: 1, window: hann}
  want: c64(np.fft.fft(x * signal.get_window('hann', 16)[:, None], axis=1))

two_axes:
  given: cnoise(7, 6, 9)
  steps: {op: fft, axes: [1, 2], shift: true}
  want: c64(np.fft.fftshift(np.fft.fft2(c128(x)), (1, 2)))

two_real_axes:
  given: noise(7, 6, 10)
  steps: {op: fft, axes: [1, 2], real: true}
  want: c64(np.fft.rfft2(f64(x)))

axes_that_are_not_adjacent:
  given: cnoise(5, 4, 3, 6)
  steps: {op: fft, axes: [1, 3], inverse: true}
  want: c64(np.fft.ifftn(c128(x), axes=(1, 3)))

nan_spoils_one_frame:
  given: "put(noise(40, 16), {(7, 3): nan})"
  steps: {op: fft, real: true}
  want: c64(np.fft.rfft(f64(x)))

along_axis_0_of_a_pipe:
  stdin: noise(300, 4)
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [4]}
    - {op: fft, axes: [1, 0], real: true}
    - {op: write, path: y.npy}
  want: c64(np.fft.rfftn(f64(stdin), axes=[1, 0]))

longer_than_memory:
  given: noise(30_030, 2)
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: fft, axis: 0, shift: true, n: 32_001}
    - {op: write, path: centred.npy}
    - {op: fft, in: x, axis: 0, real: true}
    - {op: fft, axis: 0, real: true, inverse: true}
    - {op: write, path: back.npy}
  want: {centred: "c64(np.fft.fftshift(np.fft.fft(f64(x), 32_001, 0), 0))", back: x}

a_prime_longer_than_memory:
  given: c128(cnoise(10_007))
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  steps: {op: fft, inverse: true}
  want: np.fft.ifft(x)
