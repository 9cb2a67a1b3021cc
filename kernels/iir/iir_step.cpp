#include "kernels/iir/iir_step.hpp"

#include "embedded/iir.hpp"
#include "embedded/section.hpp"
#include "kernels/common/columns.hpp"

namespace flowrun {
namespace {

using Task = IirShape::Task;

class IirStep final : public Step {
 public:
  IirStep(const IirShape& shape, Reg type) : shape_{shape}, type_{type} {
    hints.shares_columns = shape.columns > kHugeRow;
    hints.cost = 8 + 4 * static_cast<double>(shape.sections);
    // The rows that are trimmed off put its blocks astride the chunks.
    if (shape.task == Task::continued && shape.is_backward())
      hints.worthwhile = 4 * shape.block_values();
    if (shape.task == Task::ends)
      hints.cost *= static_cast<double>(shape.block) / static_cast<double>(2 * shape.sections);
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) { iir_on_cpu(shape_, type_, launch); };
  }

  std::string cuda_source() const override {
    return embedded::section +
           fmt::format(
               "using T = {};\nconstexpr i64 kColumns = {}, kBlock = {};\nconstexpr int kSections "
               "= "
               "{}, kInputs = {};\nconstexpr bool kEnds = {}, kWhole = {}, kSettles = {}, "
               "kBackward = {};\n",
               name_of(type_), shape_.columns, shape_.block, shape_.sections, inputs.size(),
               shape_.task == Task::ends, shape_.task == Task::whole,
               shape_.way != IirShape::Way::from_rest, shape_.is_backward()) +
           embedded::iir;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, iir = module.function("iir")](const Launch& launch) {
      iir(launch, shape_.blocks(launch.out).size() * shape_.columns);
    };
  }

 private:
  IirShape shape_;
  Reg type_;
};

}  // namespace

std::shared_ptr<Step> make_iir_step(Builder& graph, const IirShape& shape, const Stream& in,
                                    const Stream& sections, const Stream* states) {
  const int64_t block = shape.block_values();
  const int64_t state = shape.state_values();
  // A row needs only those before it in its block, so a slow pipe needn't fill the block first.
  Reach reach = shape.task == Task::continued && !shape.is_backward()
                    ? Reach{shape.columns, shape.columns, shape.columns - block, shape.columns}
                    : Reach::blocks(shape.task == Task::ends ? state : block, block);
  // One more row shows whether a block is the stream's last.
  if (shape.is_backward() && shape.task != Task::whole) reach.end += shape.columns;
  const int64_t before = shape.is_backward() ? state : -state;
  const auto step = std::make_shared<IirStep>(shape, in.value.re->type);
  step->granule = reach.out_period;
  step->inputs = {graph.input(in, reach),
                  graph.input(sections, Reach::whole(sections.frame_size()))};
  if (states != nullptr)
    step->inputs.push_back(graph.input(*states, {block, state, before, before + state}));
  return step;
}

}  // namespace flowrun
