#include "apps/lib/registry.hpp"

#include "kernels/ops.hpp"

namespace flowrun {

const Registry& builtin_ops() {
  static const Registry kOps{
      read_op(),      generate_op(), write_op(),  expr_op(),   reshape_op(),     slice_op(),
      transpose_op(), stack_op(),    shift_op(),  fft_op(),    overlap_add_op(), fir_op(),
      iir_op(),       stencil_op(),  reduce_op(), scan_op(),   stats_op(),       histogram_op(),
      select_op(),    sort_op(),     matmul_op(), kernel_op(), plugin_op(),      hmmsearch_op()};
  return kOps;
}

}  // namespace flowrun
