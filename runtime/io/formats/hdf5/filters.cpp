#include "runtime/io/formats/hdf5/filters.hpp"

#include <zstd.h>

#include <cstring>
#include <flowrun/errors.hpp>

#include "runtime/io/deflate.hpp"
#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {
namespace {

enum FilterId { kDeflate = 1, kShuffle = 2, kFletcher32 = 3, kLzf = 32000, kZstd = 32015 };
constexpr size_t kChecksumBytes = 4;

[[noreturn]] void damaged() { throw InputError{"its compressed data is damaged"}; }

// These return how much of `to` they filled.
size_t from_zlib(ConstBytes from, Bytes to) {
  const std::optional<size_t> size = inflated(from, to);
  if (!size) damaged();
  return *size;
}

size_t from_zstd(ConstBytes from, Bytes to) {
  const size_t size = ZSTD_decompress(to.data(), to.size(), from.data(), from.size());
  if (ZSTD_isError(size) != 0) damaged();
  return size;
}

// h5py has this filter built in, so the system's library doesn't know it.
size_t from_lzf(ConstBytes from, Bytes to) {
  size_t in = 0;
  size_t out = 0;
  const auto next = [&]() -> size_t {
    if (in == from.size()) damaged();
    return from[in++];
  };
  while (in < from.size()) {
    const size_t code = next();
    const size_t kind = code >> 5;
    const size_t size = kind == 0 ? code + 1 : kind + (kind == 7 ? next() : 0) + 2;
    const size_t back = kind == 0 ? 0 : ((code & 31) << 8) + next() + 1;
    if (back > out || size > to.size() - out) damaged();
    for (const size_t end = out + size; out < end; ++out)
      to[out] = kind == 0 ? next() : to[out - back];
  }
  return out;
}

// h5py's third parameter is a chunk's size, to which earlier filters may have added a little.
size_t lzf_filter(unsigned flags, size_t count, const unsigned* parameters, size_t size,
                  size_t* room, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0 || count < 3) return 0;
  const size_t most = size_t{parameters[2]} + 1024;
  void* decoded = FLOWRUN_H5(allocate_memory)(most, false);
  if (decoded == nullptr) return 0;
  try {
    size = from_lzf({static_cast<u8*>(*buffer), size}, {static_cast<u8*>(decoded), most});
    std::swap(decoded, *buffer);
    *room = most;
  } catch (const InputError&) {
    size = 0;
  }
  FLOWRUN_H5(free_memory)(decoded);
  return size;
}

// A size that is known when compiling lets the loop vectorise.
template <class Size>
void interleave(const u8* __restrict from, size_t items, Size item_bytes, u8* __restrict to) {
  for (size_t item = 0; item < items; ++item) {
    for (size_t byte = 0; byte < item_bytes; ++byte)
      to[item * item_bytes + byte] = from[byte * items + item];
  }
}

size_t unshuffled(ConstBytes from, size_t item_bytes, Bytes to) {
  if (from.size() > to.size() || item_bytes == 0) damaged();
  const size_t items = from.size() / item_bytes;
  const auto with = [&](auto size) { interleave(from.data(), items, size, to.data()); };
  item_bytes == 2   ? with(std::integral_constant<size_t, 2>{})
  : item_bytes == 4 ? with(std::integral_constant<size_t, 4>{})
  : item_bytes == 8 ? with(std::integral_constant<size_t, 8>{})
                    : with(item_bytes);
  std::ranges::copy(from.subspan(items * item_bytes), to.data() + items * item_bytes);
  return from.size();
}

// Fletcher's two sums of big-endian words. Libraries before 1.6.3 stored their bytes swapped.
void verify_checksum(ConstBytes chunk) {
  constexpr u64 kModulus = 0xffff;
  if (chunk.size() < kChecksumBytes) damaged();
  const ConstBytes data = chunk.first(chunk.size() - kChecksumBytes);
  u64 sum = 0;
  u64 sum_of_sums = 0;
  for (size_t at = 0; at < data.size(); at += 2) {
    sum_of_sums += sum += data[at] << 8 | (at + 1 < data.size() ? data[at + 1] : 0);
    if (at % (1 << 20) != 0) continue;
    sum %= kModulus;
    sum_of_sums %= kModulus;
  }
  const ConstBytes stored = chunk.last(kChecksumBytes);
  const auto matches = [&](int low, int high) {
    return (stored[low] | stored[high] << 8) % kModulus == sum % kModulus &&
           (stored[2 + low] | stored[2 + high] << 8) % kModulus == sum_of_sums % kModulus;
  };
  if (!matches(0, 1) && !matches(1, 0)) throw InputError{"its checksum is wrong"};
}

}  // namespace

bool can_undo(int filter) {
  return (filter >= kDeflate && filter <= kFletcher32) || filter == kLzf || filter == kZstd;
}

// A host program that shares the library may have registered one that writes too.
void register_lzf() {
  static constexpr H5Z_class2_t kClass{H5Z_CLASS_T_VERS, kLzf,    0,         1, "lzf",
                                       nullptr,          nullptr, lzf_filter};
  static const bool kIsKnown =
      FLOWRUN_H5(Zfilter_avail)(kLzf) > 0 || FLOWRUN_H5(Zregister)(&kClass) >= 0;
  std::ignore = kIsKnown;
}

void undo_filters(std::span<const Filter> filters, unsigned skipped, std::vector<u8> chunk,
                  Bytes to) {
  std::vector<u8> spare;
  for (size_t k = filters.size(); k-- > 0;) {
    const auto [id, item_bytes] = filters[k];
    if ((skipped >> k & 1) != 0) continue;
    if (id == kFletcher32) {
      verify_checksum(chunk);
      chunk.resize(chunk.size() - kChecksumBytes);
      continue;
    }
    if (k > 0) spare.resize(std::max(chunk.size(), to.size() + k * kChecksumBytes));
    const Bytes room = k > 0 ? Bytes{spare} : to;
    const size_t size = id == kDeflate   ? from_zlib(chunk, room)
                        : id == kShuffle ? unshuffled(chunk, item_bytes, room)
                        : id == kLzf     ? from_lzf(chunk, room)
                                         : from_zstd(chunk, room);
    if (k == 0) return size == to.size() ? void() : damaged();
    spare.resize(size);
    chunk.swap(spare);
  }
  if (chunk.size() != to.size()) damaged();
  std::ranges::copy(chunk, to.begin());
}

}  // namespace flowrun::hdf5
