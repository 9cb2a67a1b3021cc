#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

OpSpec read_op();
OpSpec generate_op();
OpSpec write_op();
OpSpec expr_op();
OpSpec reshape_op();
OpSpec slice_op();
OpSpec transpose_op();
OpSpec stack_op();
OpSpec concat_op();
OpSpec pad_op();
OpSpec take_op();
OpSpec shift_op();
OpSpec fft_op();
OpSpec overlap_add_op();
OpSpec fir_op();
OpSpec iir_op();
OpSpec resample_op();
OpSpec delay_sum_op();
OpSpec filter_op();
OpSpec stencil_op();
OpSpec reduce_op();
OpSpec scan_op();
OpSpec stats_op();
OpSpec histogram_op();
OpSpec select_op();
OpSpec sort_op();
OpSpec top_op();
OpSpec matmul_op();
OpSpec kernel_op();
OpSpec plugin_op();
OpSpec python_op();
OpSpec hmmsearch_op();

using Takes = Key::Takes;
using Arity = OpSpec::Arity;

}  // namespace flowrun
