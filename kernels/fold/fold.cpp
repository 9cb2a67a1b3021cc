// A group that fits one piece is folded by a step alone. Otherwise the step makes a partial for
// each piece, and the host merges those in order.
#include <atomic>
#include <bit>

#include "embedded/fold.hpp"
#include "embedded/monoids.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/fusion.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fold/fold_parts.hpp"

namespace flowrun {
namespace {

using monoid::Pieces;

int64_t power_of_two_within(int64_t limit) {
  return static_cast<int64_t>(std::bit_floor<u64>(std::max<int64_t>(limit, 1)));
}

// On the GPU, a warp shares each column of narrow rows.
bool is_narrow(int64_t columns) { return columns < 32; }

// This fixes the order of additions, so it depends on nothing but the shape.
int64_t leaf_rows_for(int64_t columns) {
  return power_of_two_within(std::min<int64_t>(kLeafValues / std::min(columns, kWideRow),
                                               is_narrow(columns) ? 4096 : 256));
}

// Large enough that partials are few, and short enough for one GPU thread or warp to walk.
int64_t most_piece_rows(const Stream& in, int64_t columns, int64_t leaf_rows, Grain grain) {
  constexpr int64_t kRowsThatHideAPartial = 32;
  if (in.backing >= 0) grain.preferred *= std::max(1, 32 / info(in.dtype()).bits);
  const int64_t values =
      std::min(std::max(grain.preferred, kRowsThatHideAPartial * columns), grain.most);
  return std::max(leaf_rows, std::min<int64_t>(values / columns, is_narrow(columns) ? 8192 : 1024));
}

double cost_to_fold(Fold kind, Reg type) {
  if (kind == Fold::variance) return 16;
  if (kind == Fold::sum && !is_float(type)) return 4;  // in 64 bits
  return kind >= Fold::stats ? 3 : 2;
}

class FoldStep final : public Step {
 public:
  FoldStep(const Stream& in, Fold kind, const Pieces& pieces, const MonoidInfo& monoid,
           bool finishes, int64_t item_elements)
      : program_{std::array{in.value.re}},
        kind_{kind},
        pieces_{pieces},
        monoid_{monoid.name},
        finishes_{finishes},
        item_elements_{item_elements} {
    granule = pieces.columns * item_elements;
    measured = in.length;
    hints.shares_columns = pieces.columns > kHugeRow;
    reports = program_.can_overflow() || (finishes && may_overflow(kind, program_.type(0)));
    hints.reads_through = true;
    hints.cost = (program_.cost() + cost_to_fold(kind, program_.type(0))) *
                 static_cast<double>(pieces.piece_rows) / static_cast<double>(item_elements);
    inputs = through_blocks(program_.inputs, block_of(pieces), reach_of(pieces, granule));
  }

  static int64_t block_of(const Pieces& pieces) {
    return times(pieces.columns, rows_in_a_block(pieces));
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this, program = CpuProgram{program_},
            fold = cpu_fold(kind_, program_.type(0))](const Launch& launch) {
      const Range range{launch.out.begin / granule, launch.out.end / granule};
      share_columns(pieces_.columns, range.size() * pieces_.piece_rows, [&](Range columns) {
        Evaluator values{program, launch.in};
        if (fold({pieces_, range, columns, launch.frames, finishes_, values, launch.out.data}))
          std::atomic_ref{launch.status->overflow} |= 1;
        if (values.overflow() != 0) std::atomic_ref{launch.status->overflow} |= values.overflow();
      });
    };
  }

  std::string cuda_source() const override {
    return embedded::monoids + program_.cuda_function() + pieces_source(pieces_) +
           fmt::format(R"(
using Monoid = monoid::{};
constexpr int kTeam = {}, kDepth = {}, kOutElements = {}, kInputs = {};
constexpr bool kFinishes = {};
)",
                       monoid_, team(),
                       std::bit_width<u64>(ceil_div(pieces_.piece_rows, pieces_.leaf_rows)),
                       item_elements_, inputs.size(), finishes_) +
           embedded::fold;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, fold = module.function("fold", program_.scalars)](const Launch& launch) {
      fold(launch, (launch.out.end - launch.out.begin) / item_elements_ * team());
    };
  }

 private:
  int team() const { return is_narrow(pieces_.columns) && pieces_.piece_rows >= 64 ? 32 : 1; }

  Program program_;
  Fold kind_;
  Pieces pieces_;
  std::string monoid_;
  bool finishes_;
  int64_t item_elements_;
};

Stream as_folded(const Stream& in, Fold kind) {
  const Expr& value = in.value.re;
  Reg type = register_to_fold(in);
  const bool centres = kind == Fold::stats || kind == Fold::variance;
  if (centres && !is_exact_in(in.value, Reg::f64)) {
    type = register_of(in.dtype());
  } else if ((centres || kind == Fold::mean) && !is_float(type)) {
    type = value->bounds.within({-(1 << 24), 1 << 24}) ? Reg::f32 : Reg::f64;
  }
  return type == value->type ? in : in.with(Number::data(dtype_of(type), cast(value, type)));
}

// Has the host merge each `per_group` frames of partials, or all of them, into a frame of results.
Stream merged(Builder& graph, const Stream& partials, Fold kind, Reg type, int64_t per_group,
              bool needs_values, int length) {
  const MonoidInfo monoid = monoid_info(kind, type);
  const int64_t columns = 4 * partials.frame_size() / monoid.partial_bytes;
  const DType dtype = folded_dtype(kind, type);
  return graph.through_host(partials, make_merger(kind, type, columns, per_group, needs_values),
                            {dtype, {columns * monoid.out_bytes / bytes_of(dtype, 1)}, length});
}

}  // namespace

DType folded_dtype(Fold kind, Reg type) {
  if (kind == Fold::min || kind == Fold::max) return dtype_of(type);
  if (kind == Fold::argmax) return DType::int64;
  if (kind == Fold::variance) return DType::float64;
  return dtype_of(is_float(type) ? Reg::f64 : std::max(type, Reg::i64));
}

bool may_overflow(Fold kind, Reg type) {
  return (kind == Fold::sum || kind == Fold::prod) && type < Reg::u64;
}

int64_t rows_in_a_block(const Pieces& pieces) {
  return pieces.period % pieces.piece_rows == 0 ? pieces.piece_rows : 1;
}

// A short piece at the end of each period lets the others run up to a piece ahead of an even pace.
Reach reach_of(const Pieces& pieces, int64_t granule) {
  if (pieces.period % pieces.piece_rows == 0) return Reach::blocks(granule, 1);
  return {granule * pieces.per_period(), pieces.period, -1, pieces.period + pieces.piece_rows + 1,
          true};
}

MonoidInfo monoid_info(Fold kind, Reg type) {
  return visit_monoid(kind, type, []<class Monoid>(Monoid, const std::string& name) {
    return MonoidInfo{name, sizeof(typename Monoid::Leaf), sizeof(typename Monoid::Partial),
                      sizeof(typename Monoid::Out)};
  });
}

std::string pieces_source(const Pieces& pieces) {
  return fmt::format("constexpr monoid::Pieces kPieces{{{}, {}, {}, {}, {}}};\n", pieces.columns,
                     pieces.rows_per_frame, pieces.period, pieces.piece_rows, pieces.leaf_rows);
}

int count_pieces(Lengths& lengths, int frames, const Pieces& pieces) {
  return lengths.derived(frames, [=](Extent in) {
    const int64_t rows = in.count * pieces.rows_per_frame;
    const int64_t left = rows % pieces.period + (in.final ? pieces.piece_rows - 1 : 0);
    return Extent{rows / pieces.period * pieces.per_period() + left / pieces.piece_rows, in.final};
  });
}

Stream fold(Builder& graph, const Stream& in, Fold kind, const Grouping& grouping) {
  const auto& [columns, group, given_period, labels, label_count, is_held, all_columns] = grouping;
  if (labels) {
    const Stream values = as_folded(in, kind);
    Stream pieces = folded_by_label(graph, values, kind, grouping);
    const Reg type = values.value.re->type;
    if (given_period == 0)
      return merged(graph, pieces, kind, type, 0, false, graph.lengths().fixed(1));
    const int64_t per_period = pieces_by_label(in, grouping).per_period();
    if (per_period == 1) return pieces;
    return merged(graph, pieces, kind, type, per_period, false,
                  graph.lengths().scaled(in.length, in.frame_size() / columns, given_period));
  }
  const int64_t leaf_rows = leaf_rows_for(std::max(columns, all_columns));
  const int64_t most = most_piece_rows(in, columns, leaf_rows, graph.site().grain);
  const bool finishes = group > 0 && (is_held || group <= most || given_period % group != 0);
  const int64_t piece_rows = finishes ? group : power_of_two_within(most);
  const int64_t period = finishes && given_period % group != 0 ? given_period
                         : group > 0                           ? group
                                                               : piece_rows;
  const Pieces pieces{columns, in.frame_size() / columns, period, piece_rows, leaf_rows};

  Stream values = as_folded(fusable(graph, in, FoldStep::block_of(pieces)), kind);
  const Reg type = values.value.re->type;
  const MonoidInfo monoid = monoid_info(kind, type);
  const DType dtype = folded_dtype(kind, type);
  const int64_t results = monoid.out_bytes / bytes_of(dtype, 1);
  const int64_t item_elements = finishes ? results : monoid.partial_bytes / 4;
  Stream folded =
      graph.step(std::make_shared<FoldStep>(values, kind, pieces, monoid, finishes, item_elements),
                 {finishes ? dtype : DType::uint32,
                  {columns * item_elements},
                  count_pieces(graph.lengths(), in.length, pieces)},
                 values.fused);
  if (finishes) return folded;

  const int groups = group > 0 ? graph.lengths().scaled(in.length, pieces.rows_per_frame, group)
                               : graph.lengths().fixed(1);
  const bool needs_values = kind == Fold::min || kind == Fold::max || kind == Fold::argmax;
  return merged(graph, folded, kind, type, group > 0 ? pieces.per_period() : 0, needs_values,
                groups);
}

Stream fold_all(Builder& graph, const Stream& in, Fold kind) {
  Stream out = fold(graph, in, kind, {1});
  out.axis = StreamAxis::absent;
  if (kind != Fold::stats) out.frame = {};
  return out;
}

}  // namespace flowrun
