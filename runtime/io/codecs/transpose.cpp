#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

// Its strides are in bytes.
struct Axis {
  int64_t length;
  int64_t from;
  int64_t to;
};

// The last two axes are those along which the source and the result are dense. They are copied in
// squares, which stay in the cache on both sides.
template <class Size>
void copy_box(std::span<const Axis> axes, const u8* from, Size item_bytes, u8* to) {
  constexpr int64_t kSide = 16;
  const Axis outer = axes[0];
  if (axes.size() > 2) {
    for (int64_t k = 0; k < outer.length; ++k)
      copy_box(axes.subspan(1), from + k * outer.from, item_bytes, to + k * outer.to);
    return;
  }
  const Axis inner = axes[1];
  for (int64_t top = 0; top < outer.length; top += kSide) {
    for (int64_t left = 0; left < inner.length; left += kSide) {
      for (int64_t i = top; i < std::min(top + kSide, outer.length); ++i) {
        for (int64_t j = left; j < std::min(left + kSide, inner.length); ++j) {
          std::memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from,
                      item_bytes);
        }
      }
    }
  }
}

size_t transpose(const TileCodec& codec, bool decodes, ConstBytes from, Bytes to) {
  // One of another size is left for `decode` to refuse.
  if (std::ssize(from) != times(elements(codec.shape), codec.item_bytes)) return copy(from, to);
  if (from.size() > to.size()) oversized();
  std::vector<Axis> axes(codec.shape.size());
  int64_t plain = codec.item_bytes;
  int64_t stored = codec.item_bytes;
  for (size_t k = axes.size(); k-- > 0;) {
    axes[k].length = codec.shape[k];
    (decodes ? axes[k].to : axes[k].from) = plain;
    (decodes ? axes[codec.order[k]].from : axes[codec.order[k]].to) = stored;
    plain *= codec.shape[k];
    stored *= codec.shape[codec.order[k]];
  }
  std::erase_if(axes, [](const Axis& axis) { return axis.length == 1; });
  if (axes.size() < 2) return copy(from, to);
  std::ranges::sort(axes, std::greater{}, &Axis::to);
  std::ranges::sort(axes.begin(), axes.end() - 1, std::greater{}, &Axis::from);
  with_item_size(codec.item_bytes,
                 [&](auto size) { copy_box(axes, from.data(), size, to.data()); });
  return from.size();
}

}  // namespace

size_t from_transpose(const TileCodec& codec, ConstBytes from, Bytes to) {
  return transpose(codec, true, from, to);
}

size_t to_transpose(const TileCodec& codec, ConstBytes from, Bytes to) {
  return transpose(codec, false, from, to);
}

}  // namespace flowrun::codecs
