// A fold by label. A piece of rows is added up in order, into one partial for each label and
// column.
#include "embedded/grouped.hpp"

#include "embedded/monoids.hpp"
#include "kernels/common/fusion.hpp"
#include "kernels/fold/fold_parts.hpp"

namespace flowrun {
namespace {

struct Layout {
  monoid::Pieces pieces;
  int64_t groups;
  bool repeats;   // its labels are those of one period
  bool finishes;  // each piece is a period

  int64_t cells() const { return times(groups, pieces.columns); }
};

template <class Monoid>
void add_scalars(typename Monoid::Leaf* __restrict leaves, i64* __restrict counts,
                 const i32* labels, const typename Monoid::In* values, Range rows) {
  constexpr bool kCounts = !std::is_same_v<typename Monoid::Leaf, typename Monoid::Partial>;
  for (int64_t k = 0; k < rows.size(); ++k) {
    const i32 label = labels[k];
    if (label < 0) continue;
    leaves[label] = monoid::add<Monoid>(leaves[label], values[k], rows.begin + k);
    if constexpr (kCounts) ++counts[label];
  }
}

// Returns whether a result overflowed.
template <class Monoid>
bool fold_piece(const Layout& layout, int64_t piece, const Launch& launch, Evaluator& values,
                u8* out) {
  using In = typename Monoid::In;
  const monoid::Pieces& pieces = layout.pieces;
  const int64_t columns = pieces.columns;
  auto* counts = reinterpret_cast<i64*>(launch.work);
  auto* leaves = reinterpret_cast<typename Monoid::Leaf*>(counts + layout.groups);
  std::fill_n(counts, layout.groups, 0);
  std::fill_n(leaves, layout.cells(), Monoid::start());
  const Scratch<In> computed(CpuProgram::kTile);
  int64_t row = pieces.first_row(piece);
  int64_t column = 0;
  const i32* label = launch.in.back().at<i32>(layout.repeats ? row % pieces.period : row);
  const int64_t end = pieces.end_row(piece, launch.frames) * columns;
  for (int64_t first = row * columns; first < end; first += CpuProgram::kTile) {
    int64_t left = std::min<int64_t>(CpuProgram::kTile, end - first);
    const auto* __restrict in = static_cast<const In*>(values.values(first, left, computed.data()));
    if (columns == 1) {
      add_scalars<Monoid>(leaves, counts, label, in, {first, first + left});
      label += left;
      continue;
    }
    for (int64_t count = 0; left > 0; left -= count, in += count) {
      count = std::min(left, columns - column);
      if (*label >= 0) {
        auto* __restrict own = leaves + *label * columns + column;
        for (int64_t k = 0; k < count; ++k) own[k] = monoid::add<Monoid>(own[k], in[k], row);
        counts[*label] += column == 0 ? 1 : 0;
      }
      column = column + count == columns ? 0 : column + count;
      row += column == 0 ? 1 : 0;
      label += column == 0 ? 1 : 0;
    }
  }
  u64 overflow = 0;
  for (int64_t group = 0; group < layout.groups; ++group) {
    for (int64_t k = group * columns; k < (group + 1) * columns; ++k) {
      const auto partial = Monoid::close(leaves[k], counts[group]);
      if (layout.finishes) {
        reinterpret_cast<typename Monoid::Out*>(out)[k] = Monoid::finish(partial, overflow);
      } else {
        reinterpret_cast<typename Monoid::Partial*>(out)[k] = partial;
      }
    }
  }
  return overflow != 0;
}

class GroupedStep final : public Step {
 public:
  GroupedStep(Builder& graph, const Stream& in, const Stream& labels, Fold kind, Layout layout)
      : program_{std::array{in.value.re}},
        kind_{kind},
        monoid_{monoid_info(kind, program_.type(0))},
        layout_{layout} {
    const monoid::Pieces& pieces = layout.pieces;
    granule = times(layout.cells(), (layout.finishes ? monoid_.out_bytes : monoid_.partial_bytes) /
                                        bytes_of(dtype(), 1));
    measured = layout.repeats ? in.length : labels.length;
    const int64_t block = rows_in_a_block(pieces);
    const Reach reach = reach_of(pieces, granule);
    inputs = through_blocks(program_.inputs, times(block, pieces.columns), reach);
    const Input own = graph.input(labels, layout.repeats ? Reach::whole(pieces.period) : Reach{});
    inputs.push_back(through_blocks({own}, block, reach)[0]);
    reports = program_.can_overflow() || (layout.finishes && may_overflow(kind, program_.type(0)));
    hints.cost = (program_.cost() + 5) * static_cast<double>(pieces.piece_rows * pieces.columns) /
                 static_cast<double>(granule);
  }

  DType dtype() const {
    return layout_.finishes ? folded_dtype(kind_, program_.type(0)) : DType::uint32;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return (place == Place::cpu ? 1 : capacity / granule) * layout_.cells() *
           (round_up(monoid_.leaf_bytes, 8) + 8);
  }

  Kernel cpu_kernel(int64_t) const override {
    const auto fold = visit_monoid(kind_, program_.type(0), []<class Monoid>(Monoid, const auto&) {
      return &fold_piece<Monoid>;
    });
    return [this, fold, program = CpuProgram{program_}](const Launch& launch) {
      Evaluator values{program, launch.in};
      for (int64_t at = launch.out.begin; at < launch.out.end; at += granule) {
        u8* out = launch.out.data + bytes_of(dtype(), at - launch.out.begin);
        if (fold(layout_, at / granule, launch, values, out)) launch.status->overflow = 1;
      }
      if (values.overflow() != 0) launch.status->overflow = values.overflow();
    };
  }

  std::string cuda_source() const override {
    return embedded::monoids + program_.cuda_function() + pieces_source(layout_.pieces) +
           fmt::format(R"(
using Monoid = monoid::{};
constexpr i64 kColumns = {}, kGroups = {}, kGranule = {};
constexpr int kClasses = {}, kInputs = {};
constexpr bool kRepeats = {}, kFinishes = {};
)",
                       monoid_.name, layout_.pieces.columns, layout_.groups, granule, classes(),
                       inputs.size(), layout_.repeats, layout_.finishes) +
           embedded::grouped;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, fold = module.function("fold", program_.scalars)](const Launch& launch) {
      const int64_t pieces = (launch.out.end - launch.out.begin) / granule;
      fold(launch, pieces * classes() * round_up(layout_.pieces.columns, 32));
    };
  }

 private:
  // Every class reads all the labels.
  int64_t classes() const { return std::min<int64_t>(layout_.groups, 256); }

  Program program_;
  Fold kind_;
  MonoidInfo monoid_;
  Layout layout_;
};

}  // namespace

// Long enough that partials are few. This fixes the order of additions, so it depends on nothing
// but the shapes.
monoid::Pieces pieces_by_label(const Stream& in, const Grouping& grouping) {
  const auto& [columns, group, period, labels, groups, is_held, all_columns] = grouping;
  int64_t rows = std::max(groups * std::clamp<int64_t>((1 << 23) / times(groups, columns), 2, 64),
                          std::min<int64_t>(kLeafValues / columns, period > 0 ? 16384 : 1024));
  if (period > 0) rows = ceil_div(period, ceil_div(period, rows));
  return {columns, in.frame_size() / columns, period > 0 ? period : rows, rows, rows};
}

Stream folded_by_label(Builder& graph, const Stream& stream, Fold kind, const Grouping& grouping) {
  const monoid::Pieces pieces = pieces_by_label(stream, grouping);
  const Layout layout{pieces, grouping.groups,
                      grouping.period > 0 && grouping.labels->axis == StreamAxis::absent,
                      grouping.period == pieces.piece_rows};
  const Stream in = fusable(graph, stream, times(rows_in_a_block(pieces), pieces.columns));
  const auto step = std::make_shared<GroupedStep>(graph, in, *grouping.labels, kind, layout);
  return graph.step(
      step, {step->dtype(), {step->granule}, count_pieces(graph.lengths(), step->measured, pieces)},
      in.fused);
}

}  // namespace flowrun
