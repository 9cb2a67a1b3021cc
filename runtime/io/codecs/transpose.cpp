#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

// The last two axes are those along which the source and the result are dense. They are copied in
// squares, which stay in the cache on both sides.
template <class Size>
void copy_box(std::span<const Leg> axes, const u8* from, Size item_bytes, u8* to) {
  constexpr int64_t kSide = 16;
  const Leg outer = axes[0];
  if (axes.size() > 2) {
    for (int64_t k = 0; k < outer.count; ++k)
      copy_box(axes.subspan(1), from + k * outer.from_stride, item_bytes, to + k * outer.to_stride);
    return;
  }
  const Leg inner = axes[1];
  for (int64_t top = 0; top < outer.count; top += kSide) {
    for (int64_t left = 0; left < inner.count; left += kSide) {
      for (int64_t i = top; i < std::min(top + kSide, outer.count); ++i) {
        for (int64_t j = left; j < std::min(left + kSide, inner.count); ++j) {
          std::memcpy(to + i * outer.to_stride + j * inner.to_stride,
                      from + i * outer.from_stride + j * inner.from_stride, item_bytes);
        }
      }
    }
  }
}

size_t transpose(const TileCodec& codec, bool decodes, ConstBytes from, Bytes to) {
  // One of another size is left for `decode` to refuse.
  if (std::ssize(from) != times(elements(codec.shape), codec.item_bytes)) return copy(from, to);
  if (from.size() > to.size()) oversized();
  std::vector<Leg> axes = transposing_legs(codec, decodes);
  if (axes.size() < 2) return copy(from, to);
  std::ranges::sort(axes, std::greater{}, &Leg::to_stride);
  std::ranges::sort(axes.begin(), axes.end() - 1, std::greater{}, &Leg::from_stride);
  with_item_size(codec.item_bytes,
                 [&](auto size) { copy_box(axes, from.data(), size, to.data()); });
  return from.size();
}

}  // namespace

std::vector<Leg> transposing_legs(const TileCodec& codec, bool decodes) {
  std::vector<Leg> axes(codec.shape.size());
  int64_t plain = codec.item_bytes;
  int64_t stored = codec.item_bytes;
  for (size_t k = axes.size(); k-- > 0;) {
    axes[k].count = codec.shape[k];
    (decodes ? axes[k].to_stride : axes[k].from_stride) = plain;
    (decodes ? axes[codec.order[k]].from_stride : axes[codec.order[k]].to_stride) = stored;
    plain *= codec.shape[k];
    stored *= codec.shape[codec.order[k]];
  }
  std::erase_if(axes, [](const Leg& axis) { return axis.count == 1; });
  return axes;
}

size_t from_transpose(const TileCodec& codec, ConstBytes from, Bytes to) {
  return transpose(codec, true, from, to);
}

size_t to_transpose(const TileCodec& codec, ConstBytes from, Bytes to) {
  return transpose(codec, false, from, to);
}

}  // namespace flowrun::codecs
