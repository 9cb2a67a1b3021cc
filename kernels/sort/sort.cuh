// The generated source before this defines Word, as wide as a stored key; Key, which CUB sorts;
// kWords in a frame; kColumn, the key's; and kCoding.

extern "C" __global__ void make_keys(const __grid_constant__ sort::DeviceBlock call) {
  constexpr Coding coding = kCoding;
  const Word* in = reinterpret_cast<const Word*>(call.block.in);
  for (i64 k = thread_number(); k < call.block.count; k += thread_count()) {
    static_cast<Key*>(call.keys)[k] = coding.key_of(in[k * kWords + kColumn]);
    if (call.places != nullptr) call.places[k] = k;
  }
}

extern "C" __global__ void take_frames(const __grid_constant__ sort::DeviceBlock call) {
  constexpr Coding coding = kCoding;
  const Word* in = reinterpret_cast<const Word*>(call.block.in);
  Word* out = reinterpret_cast<Word*>(call.block.out);
  for (i64 k = thread_number(); k < call.block.take * kWords; k += thread_count()) {
    const i64 rank = call.block.skip + k / kWords;
    out[k] = call.places != nullptr ? in[call.places[rank] * kWords + k % kWords]
                                    : coding.stored_of(Word(static_cast<Key*>(call.keys)[rank]));
  }
}
