#include "kernels/kernel/records.hpp"

#include "runtime/base/text.hpp"
#include "runtime/expr/formula.hpp"
#include "runtime/plan/ragged.hpp"

namespace flowrun {
namespace {

// A formula of a record's length. Evaluating one is slow, so the usual lengths are remembered.
class Cost {
 public:
  Cost(const Field& field, std::map<std::string, Number> constants)
      : field_{field},
        formula_{field.blame([&] { return parse_formula(field.formula()); })},
        constants_{std::move(constants)} {
    of(1);
  }

  int64_t of(int64_t length) {
    if (length >= std::ssize(known_)) return evaluated(length);
    if (known_[length] == 0) known_[length] = evaluated(length) + 1;
    return known_[length] - 1;
  }

 private:
  int64_t evaluated(int64_t length) const {
    Scope scope{constants_};
    scope.constants.insert_or_assign("n", Number::constant(integer(length)));
    const double cost =
        field_.blame([&] { return constant_value(evaluate(formula_, scope).re).value_or(0); });
    return cost > 0 ? static_cast<int64_t>(std::min<double>(cost, kMaxElements)) : 0;
  }

  Field field_;
  Formula formula_;
  std::map<std::string, Number> constants_;
  std::vector<std::atomic<int64_t>> known_ = std::vector<std::atomic<int64_t>>(1 << 14);
};

}  // namespace

BinnedRecords::BinnedRecords(const Node& node, int64_t result_bytes) {
  constexpr int64_t kShortRecord = 128;
  const Stream& in = node.in();
  const Grain grain = node.graph.site().grain;
  const int64_t longest = node.args["longest"].size();
  const int64_t least = Batch{1, 0}.data_start() + round_up(longest, kItemAlignment);
  Bins::Options options = bin_options(node.args, grain, std::max(least, grain.preferred));
  const int64_t frame = options.room.frame;
  options.room.result = std::max<int64_t>(frame / (kShortRecord + result_bytes), 1) * result_bytes;
  bins = std::make_shared<Bins>(options);

  const auto cost = std::make_shared<Cost>(node.args["cost"], node.job.constants);
  const auto describe = [=](Record& record) {
    record.cost = cost->of(std::ssize(record.bytes));
    record.result = result_bytes;
  };
  const auto refuse = [=, limit = node.args["longest"]](std::string_view name, int64_t length) {
    limit.refuse(fmt::format("the record '{}' is longer than {}; set longest to at least {}", name,
                             size_text(longest), size_setting_text(length)));
  };
  constexpr std::string_view kMarks = "*-._~";
  frames =
      binned(node.graph, in, in.ragged->parser({kMarks, kMarks, describe, longest, refuse}, bins),
             bins, node.graph.lengths().guess(in.length));
}

std::vector<Key> record_keys() {
  std::vector<Key> keys{
      {"cost", Key::Takes::text, "A ragged record's cost, as a formula of its length `n`.", "n"},
      {"longest", Key::Takes::size, "The longest ragged record to make room for.", "256KiB"}};
  std::ranges::copy(interval_keys(), std::back_inserter(keys));
  return keys;
}

}  // namespace flowrun
