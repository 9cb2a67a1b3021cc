#include "runtime/plan/early.hpp"

#include <cstring>

namespace flowrun {
namespace {

class ValuesSink final : public Sink {
 public:
  explicit ValuesSink(std::vector<double>& values) : values_{values} {}

  Roles roles() override { return {Order::in_order}; }
  void put(int64_t offset, ConstBytes from) override {
    const int64_t count = (offset + std::ssize(from)) / 8;
    if (count > EarlyResult::kMostValues)
      throw InputError{fmt::format("it has more than {} values", EarlyResult::kMostValues)};
    values_.resize(count);
    std::memcpy(&values_[offset / 8], from.data(), from.size());
  }

 private:
  std::vector<double>& values_;
};

}  // namespace

EarlyJob::EarlyJob(const Wiring& whole, int asking, const std::string& name,
                   const EarlyResult::Prepare& prepare)
    : wiring_{whole.nodes, {}} {
  const auto keep = [this, prepare](const Node& own) {
    const Stream in = own.graph.convert(prepare ? prepare(own) : own.in(), DType::float64);
    result_.shape = in.frame;
    frames_ = own.graph.lengths().known(in.length);
    has_stream_axis_ = in.axis != StreamAxis::absent;
    own.graph.sink(std::make_shared<ValuesSink>(result_.values), in);
    return in;
  };
  keep_ = {"keep", "", name.empty() ? OpSpec::Arity::several : OpSpec::Arity::sink, {}, keep};
  const WiredNode& model =
      name.empty() ? whole.nodes[asking] : *std::ranges::find(whole.nodes, name, &WiredNode::name);
  const Location& at = model.item->at;
  item_ = {Item::Form::map, at, "", "", {Item::scalar(keep_.name, at)}, {Item::scalar("op", at)}};
  const int last = static_cast<int>(whole.nodes.size());
  WiredNode own{last, &item_, &keep_, "", {model.position}, {"x"}};
  if (name.empty()) {
    own.inputs = model.inputs;
    own.input_names = model.input_names;
    if (const Item* device = model.item->find("device")) {
      item_.keys.push_back(Item::scalar("device", at));
      item_.items.push_back(*device);
    }
  }
  wiring_.nodes.push_back(std::move(own));
  wiring_ = leading_to(last, std::move(wiring_.nodes));
}

EarlyResult EarlyJob::result() const {
  const int64_t frames = std::ssize(result_.values) / elements(result_.shape);
  return {has_stream_axis_ ? concat({frames}, result_.shape) : result_.shape, result_.values};
}

std::optional<EarlyResult> EarlyJob::stand_in() const {
  if (!frames_ || *frames_ * elements(result_.shape) > EarlyResult::kMostValues)
    return std::nullopt;
  const Shape shape = has_stream_axis_ ? concat({*frames_}, result_.shape) : result_.shape;
  return EarlyResult{shape, std::vector<double>(elements(shape), 1)};
}

}  // namespace flowrun
