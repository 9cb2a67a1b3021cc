#include "kernels/common/tiled.hpp"

#include <array>

#include "kernels/common/views.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

Shape shape_of(const Builder& graph, const Stream& in) {
  return concat({graph.lengths().known(in.length).value_or(0)}, in.frame);
}

// The tiled array that a leaf loads, if it takes each element from its own place.
const TiledSource* tiles_of(const Builder& graph, const ExprNode& leaf, const Shape& shape) {
  if (leaf.op != Op::load || leaf.load.guarded || leaf.access != Access{}) return nullptr;
  const TiledSource* source = graph.movable_tiles(leaf.load.value);
  return source != nullptr && source->shape() == shape ? source : nullptr;
}

// The stream with other leaves. `tiled` replaces a tiled array, and `other` moves any other leaf.
std::optional<Stream> rewritten(
    Builder& graph, const Stream& in, const Shape& frame, int length,
    const std::function<Stream(const TiledSource&, const StreamType&, bool swapped)>& tiled,
    const std::function<bool(ExprNode&)>& other) {
  const Shape shape = shape_of(graph, in);
  const std::array roots{in.value.re, in.value.im};
  const auto change = [&](bool builds) {
    return with_leaves(roots, [&](ExprNode& leaf) {
      const TiledSource* source = tiles_of(graph, leaf, shape);
      if (source == nullptr) return other(leaf);
      if (!builds) return true;
      const Stream read =
          tiled(*source, {leaf.load.dtype, frame, length}, graph.is_swapped(source->array()));
      leaf.load.value = read.backing;
      leaf.load.swapped = graph.origin(read).swapped;
      return true;
    });
  };
  if (!change(false)) return std::nullopt;
  const std::vector<Expr> parts = change(true).value_or(std::vector<Expr>{});
  Stream out{in.value.with_parts(parts.at(0), parts.at(1)), frame, length};
  if (in.backing >= 0 && parts[0]->op == Op::load) out.backing = parts[0]->load.value;
  out.fused = in.fused;
  return out;
}

// The same leaf for a stream of blocks, if it steps evenly along each of the array's axes.
std::optional<Access> in_block_order(const Access& access, const Blocks& blocks) {
  const Shape& shape = blocks.array();
  Access along = Access::dense({shape.begin() + 1, shape.end()});
  for (Access::Axis& axis : along.axes) axis.stride = access.at(axis.stride) - access.offset;
  along.offset = access.offset;
  if (along.simplified() != access.simplified()) return std::nullopt;
  Access moved{{}, access.offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = along.axes[axis].stride;
    const int64_t size = blocks.frame()[axis];
    const int64_t count = blocks.along(axis);
    if (stride != 0 && blocks.edges()[axis][count - 1] != (count - 1) * size) return std::nullopt;
    moved.axes.push_back({axis == 0 ? 0 : count, stride * size});
  }
  for (size_t axis = 0; axis < shape.size(); ++axis)
    moved.axes.push_back({blocks.frame()[axis], along.axes[axis].stride});
  return moved.simplified();
}

bool cuts_a_tile(const TiledSource& source, const Blocks& blocks) {
  for (size_t axis = 0; axis < blocks.edges().size(); ++axis) {
    for (const int64_t edge : blocks.edges()[axis]) {
      if (edge < source.shape()[axis] && source.cell_around(axis, edge).begin != edge) return true;
    }
  }
  return false;
}

// Fills one row of blocks at a time.
class Assembler final : public SerialHostStage {
 public:
  Assembler(const Blocks& blocks, int64_t item_bytes)
      : runs_{blocks.runs(item_bytes)},
        edges_{blocks.edges()[0]},
        frame_bytes_{elements(std::span{blocks.array()}.subspan(1)) * item_bytes},
        row_bytes_{blocks.count() / blocks.along(0) * elements(blocks.frame()) * item_bytes} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(taken_, frames_); }

  void put(ConstBytes from, Store& to) override {
    while (!from.empty()) {
      const int64_t* edge = &edges_[taken_ / row_bytes_];
      frames_.resize((edge[1] - edge[0]) * frame_bytes_);
      const GatheredSource::Run run = runs_(taken_);
      const ConstBytes piece = from.first(std::min(run.bytes, std::ssize(from)));
      if (run.from != GatheredSource::Run::kZeros)
        std::ranges::copy(piece, &frames_[run.from - edge[0] * frame_bytes_]);
      from = from.subspan(piece.size());
      taken_ += std::ssize(piece);
      if (taken_ % row_bytes_ == 0) to.append(frames_);
    }
  }

 private:
  GatheredSource::Runs runs_;
  Blocks::Edges edges_;
  int64_t frame_bytes_;
  int64_t row_bytes_;
  int64_t taken_ = 0;
  std::vector<u8> frames_;
};

bool needs_rechunking(const Builder& graph, const TiledSource& source) {
  return !fits_a_chunk(graph, source.largest_band()) && source.largest_band() > source.cell_bytes();
}

// Wide blocks make long runs where they are put.
Blocks blocks_to_scatter(const Builder& graph, const TiledSource& source) {
  return blocks_of(source, {}, std::min(graph.site().grain.room.host / 32, 16 * MiB));
}

StreamType type_of(Builder& graph, DType dtype, const Blocks& blocks) {
  return {dtype, blocks.frame(), graph.lengths().fixed(blocks.count())};
}

}  // namespace

bool fits_a_chunk(const Builder& graph, int64_t bytes) {
  return bytes <= graph.site().grain.room.host / 4;
}

Stream read_tiles(Builder& graph, const TiledSource& source, const StreamType& type, bool swapped) {
  return graph.in_c_order(source, type, swapped, [&] {
    const bool is_own_type =
        !is_stored_only(type.dtype) && bytes_of(type.dtype, 1) == source.array().item_bytes();
    if (!is_own_type || !needs_rechunking(graph, source)) return graph.tiles(source, type, swapped);
    const Blocks blocks = blocks_to_scatter(graph, source);
    return graph.scatter(
        graph.tiles(source.in_blocks(blocks), type_of(graph, type.dtype, blocks), swapped),
        blocks.runs(source.array().item_bytes()), type.frame, type.length);
  });
}

const TiledSource* tiles_behind(const Builder& graph, const Stream& in) {
  if (!graph.has_tiles() || in.record) return nullptr;
  const Shape shape = shape_of(graph, in);
  const TiledSource* first = nullptr;
  with_leaves(std::array{in.value.re, in.value.im}, [&](const ExprNode& leaf) {
    if (first == nullptr) first = tiles_of(graph, leaf, shape);
    return true;
  });
  return first;
}

std::optional<Stream> sliced_tiles(Builder& graph, const Stream& in, size_t axis,
                                   const Stride& entries) {
  if (entries.count == 0 || tiles_behind(graph, in) == nullptr) return std::nullopt;
  const int64_t step = entries.count == 1 ? 1 : entries.step;
  Access view = Access::dense(in.frame);
  view.offset = entries.first * view.axes[axis].stride;
  view.axes[axis] = {axis == 0 ? 0 : entries.count, step * view.axes[axis].stride};
  return rewritten(
      graph, in, view.frame(), axis == 0 ? graph.lengths().fixed(entries.count) : in.length,
      [&](const TiledSource& source, const StreamType& type, bool swapped) {
        return read_tiles(graph, source.sliced(axis, entries), type, swapped);
      },
      [&](ExprNode& leaf) {
        const std::optional<Access> access = leaf.access.through(view);
        if (access) leaf.access = *access;
        return access && (leaf.op != Op::load || access->axes[0].stride >= 0);
      });
}

Blocks blocks_of(const TiledSource& source, std::span<const int> whole_axes, int64_t bytes) {
  const Shape& shape = source.shape();
  Shape most;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    most.push_back(std::ranges::count(whole_axes, axis) > 0 ? shape[axis]
                                                            : source.largest_cell(axis));
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t cells = ceil_div(shape[axis], most[axis]);
    const int64_t room = std::max<int64_t>(1, bytes / source.array().item_bytes() / elements(most));
    // Blocks of one size need the least padding.
    most[axis] = std::min(shape[axis], most[axis] * ceil_div(cells, ceil_div(cells, room)));
    if (most[axis] < shape[axis]) break;
  }
  std::vector<Blocks::Edges> edges(shape.size(), {0});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Blocks::Edges& own = edges[axis];
    while (own.back() + most[axis] < shape[axis])
      own.push_back(source.cell_around(axis, own.back() + most[axis]).begin);
    own.push_back(shape[axis]);
  }
  return Blocks{std::move(edges)};
}

std::optional<Stream> in_blocks(Builder& graph, const Stream& in, const Blocks& blocks) {
  if (tiles_behind(graph, in) == nullptr) return std::nullopt;
  const std::array roots{in.value.re, in.value.im};
  // What is made of the padding mustn't fail the job, nor must its sum.
  const Expr& value = in.value.re;
  const bool is_wide = value->op != Op::load && !is_float(value->type) &&
                       !value->bounds.within({-(Int128{1} << 32), Int128{1} << 32});
  if (blocks.is_padded() && (is_wide || Program{roots}.can_overflow())) return std::nullopt;
  const auto suits = [&](const ExprNode& leaf) {
    const TiledSource* source = tiles_of(graph, leaf, blocks.array());
    return source == nullptr || !cuts_a_tile(*source, blocks);
  };
  if (!with_leaves(roots, suits)) return std::nullopt;
  return rewritten(
      graph, in, blocks.frame(), graph.lengths().fixed(blocks.count()),
      [&](const TiledSource& source, const StreamType& type, bool swapped) {
        return graph.tiles(source.in_blocks(blocks), type, swapped);
      },
      [&](ExprNode& leaf) {
        const std::optional<Access> access = in_block_order(leaf.access, blocks);
        if (!access || (leaf.op == Op::load && !leaf.access.reach().resident())) return false;
        leaf.access = *access;
        leaf.load.guarded |= leaf.op == Op::load && blocks.is_padded();
        return true;
      });
}

Stream from_blocks(Builder& graph, const Stream& in, const Blocks& blocks) {
  const Shape frame{blocks.array().begin() + 1, blocks.array().end()};
  const int length = graph.lengths().fixed(blocks.array()[0]);
  const int64_t item_bytes = bytes_of(in.dtype(), 1);
  const int64_t row_bytes = blocks.frame()[0] * elements(frame) * item_bytes;
  if (!fits_a_chunk(graph, 2 * row_bytes))
    return graph.scatter(in, blocks.runs(item_bytes), frame, length);
  graph.reserve_host(row_bytes);
  Stream out = graph.through_host(in, std::make_shared<Assembler>(blocks, item_bytes),
                                  {in.dtype(), frame, length});
  out.value.take_kind_of(in.value);
  return out;
}

Stream blockwise(Builder& graph, const Stream& in) {
  const TiledSource* source = in.backing < 0 ? tiles_behind(graph, in) : nullptr;
  if (source == nullptr || is_stored_only(in.dtype()) || !needs_rechunking(graph, *source))
    return in;
  const Blocks blocks = blocks_to_scatter(graph, *source);
  const std::optional<Stream> made = in_blocks(graph, in, blocks);
  if (!made) return in;
  return graph.scatter(*made, blocks.runs(bytes_of(in.dtype(), 1)), in.frame, in.length);
}

}  // namespace flowrun
