// A fold by label. A piece of rows is added up in order, into one partial for each label and
// column.
#include "embedded/grouped.hpp"

#include "embedded/monoids.hpp"
#include "kernels/common/fusion.hpp"
#include "kernels/fold/fold_parts.hpp"

namespace flowrun {
namespace {

struct Layout {
  int64_t columns;
  int64_t groups;
  int64_t piece_rows;

  int64_t cells() const { return times(groups, columns); }
};

template <class Monoid>
void fold_piece(const Layout& layout, int64_t piece, const Buffer& labels, Evaluator& values,
                u8* work, u8* out) {
  using In = typename Monoid::In;
  const int64_t columns = layout.columns;
  auto* counts = reinterpret_cast<i64*>(work);
  auto* leaves = reinterpret_cast<typename Monoid::Leaf*>(counts + layout.groups);
  std::fill_n(counts, layout.groups, 0);
  std::fill_n(leaves, layout.cells(), Monoid::start());
  const Scratch<In> computed(CpuProgram::kTile);
  int64_t row = piece * layout.piece_rows;
  int64_t column = 0;
  const int64_t end = std::min(row + layout.piece_rows, labels.end) * columns;
  for (int64_t first = row * columns; first < end; first += CpuProgram::kTile) {
    int64_t left = std::min<int64_t>(CpuProgram::kTile, end - first);
    const auto* __restrict in = static_cast<const In*>(values.values(first, left, computed.data()));
    for (int64_t count = 0; left > 0; left -= count, in += count) {
      count = std::min(left, columns - column);
      if (const i32 label = *labels.at<i32>(row); label >= 0) {
        auto* __restrict own = leaves + label * columns + column;
        for (int64_t k = 0; k < count; ++k) own[k] = monoid::add<Monoid>(own[k], in[k], row);
        counts[label] += column == 0 ? 1 : 0;
      }
      column = column + count == columns ? 0 : column + count;
      row += column == 0 ? 1 : 0;
    }
  }
  auto* partials = reinterpret_cast<typename Monoid::Partial*>(out);
  for (int64_t label = 0; label < layout.groups; ++label) {
    for (int64_t k = label * columns; k < (label + 1) * columns; ++k)
      partials[k] = Monoid::close(leaves[k], counts[label]);
  }
}

class GroupedStep final : public Step {
 public:
  GroupedStep(Builder& graph, const Stream& in, const Stream& labels, Fold kind, Layout layout)
      : program_{std::array{in.value.re}},
        kind_{kind},
        monoid_{monoid_info(kind, program_.type(0))},
        layout_{layout} {
    granule = times(layout.cells(), monoid_.partial_bytes / 4);
    const int64_t piece = times(layout.piece_rows, layout.columns);
    inputs = through_blocks(program_.inputs, piece, Reach::blocks(granule, 1));
    inputs.push_back(graph.input(labels, Reach::blocks(granule, layout.piece_rows)));
    reports = program_.can_overflow();
    hints.cost = (program_.cost() + 5) * static_cast<double>(piece) / static_cast<double>(granule);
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
        fold(layout_, at / granule, launch.in.back(), values, launch.work,
             reinterpret_cast<u8*>(launch.out.at<u32>(at)));
      }
      if (values.overflow() != 0) launch.status->overflow = values.overflow();
    };
  }

  std::string cuda_source() const override {
    return embedded::monoids + program_.cuda_function() +
           fmt::format(
               "using Monoid = monoid::{};\nconstexpr i64 kColumns = {}, kGroups = {}, kPieceRows "
               "= {}, kGranule = {};\nconstexpr int kClasses = {}, kInputs = {};\n",
               monoid_.name, layout_.columns, layout_.groups, layout_.piece_rows, granule,
               classes(), inputs.size()) +
           embedded::grouped;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, fold = module.function("fold", program_.scalars)](const Launch& launch) {
      const int64_t pieces = (launch.out.end - launch.out.begin) / granule;
      fold(launch, pieces * classes() * round_up(layout_.columns, 32));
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

Stream partials_by_label(Builder& graph, const Stream& stream, Fold kind,
                         const Grouping& grouping) {
  // Long enough that partials are few. This fixes the order of additions, so it depends on nothing
  // but the shapes.
  Layout layout{grouping.columns, grouping.groups, 0};
  layout.piece_rows =
      std::max(layout.groups * std::clamp<int64_t>((1 << 23) / layout.cells(), 2, 64),
               std::min<int64_t>(kLeafValues / layout.columns, 1024));
  const Stream in = fusable(graph, stream, times(layout.piece_rows, layout.columns));
  const auto step = std::make_shared<GroupedStep>(graph, in, *grouping.labels, kind, layout);
  const int pieces = graph.lengths().scaled(grouping.labels->length, grouping.labels->frame_size(),
                                            layout.piece_rows);
  return graph.step(step, {DType::uint32, {step->granule}, pieces}, in.fused);
}

}  // namespace flowrun
