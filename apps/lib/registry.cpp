#include "apps/lib/registry.hpp"

#include "kernels/ops.hpp"

namespace flowrun {

const Registry& builtin_ops() {
  static const Registry kOps{
      read_op(),      generate_op(),    write_op(),  expr_op(),   reshape_op(),  slice_op(),
      transpose_op(), stack_op(),       concat_op(), pad_op(),    take_op(),     shift_op(),
      fft_op(),       overlap_add_op(), fir_op(),    iir_op(),    resample_op(), filter_op(),
      delay_sum_op(), stencil_op(),     reduce_op(), scan_op(),   stats_op(),    histogram_op(),
      select_op(),    sort_op(),        top_op(),    matmul_op(), kernel_op(),   plugin_op(),
      python_op(),    hmmsearch_op()};
  return kOps;
}

Registry with_ops(Registry registry, const Registry& own) {
  for (const OpSpec& op : own) {
    const auto found = std::ranges::find(registry, op.name, &OpSpec::name);
    (found == registry.end() ? registry.emplace_back() : *found) = op;
  }
  return registry;
}

bool has_op(const JobSource& source, std::string_view op) {
  if (!source.data && source.text.find(op) == std::string::npos) return false;
  const Item parsed = source.data ? Item{} : parse_yaml(source.text, source.name);
  const Item* nodes = (source.data ? *source.data : parsed).find("nodes");
  return nodes != nullptr && std::ranges::any_of(nodes->items, [&](const Item& node) {
           return node.find("op") != nullptr && node.find("op")->text == op;
         });
}

}  // namespace flowrun
