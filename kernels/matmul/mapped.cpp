#include "kernels/matmul/mapped.hpp"

#include <tbb/task_arena.h>

#include "kernels/matmul/gemm_step.hpp"

namespace flowrun {
namespace {

class MappedStep final : public GemmStep {
 public:
  MappedStep(Builder& graph, Arithmetic arithmetic, const Product& size, const Factor& a,
             const Factor& b)
      : GemmStep{arithmetic}, size_{size} {
    granule = times(size.m, size.n);
    const auto input = [&](const Factor& factor, int64_t elements, int64_t& step) {
      step = factor.shared ? 0 : elements;
      return graph.input(as_factor(graph, factor.stream, arithmetic),
                         factor.shared ? Reach::whole(elements) : Reach::blocks(granule, elements));
    };
    inputs = {input(a, times(size.m, size.k), size_.a_step),
              input(b, times(size.k, size.n), size_.b_step)};
    hints.cost = 2 + static_cast<double>(size.k) * arithmetic.cost();
    // The libraries go through all of b for each call, which must be spread over many rows.
    constexpr int64_t kRowsWorthACall = 512;
    const int64_t rows = graph.lengths().guess(a.stream.length) * a.stream.frame_size() / size.k;
    const int64_t for_each_core = ceil_div(rows, tbb::this_task_arena::max_concurrency());
    if (is_one_product())
      hints.worthwhile = std::min({kRowsWorthACall, size.k, size.n, for_each_core}) * size.n;
  }

 private:
  // Rows that meet one matrix.
  bool is_one_product() const { return size_.a_step > 0 && size_.b_step == 0; }

  std::optional<Product> usual_product(int64_t capacity) const override {
    if (!is_one_product()) return std::nullopt;
    return Product{std::min<int64_t>(capacity / size_.n, 1 << 20), size_.k, size_.n};
  }

  void multiply(const Gemm& gemm, const Launch& launch) const override {
    // Some of cuBLAS's kernels put rows or products on an axis of the grid that ends at 65,535.
    const int64_t most = is_one_product() ? std::max<int64_t>(1, (1 << 20) / size_.m) : 65'535;
    const int64_t end = launch.out.end / granule;
    for (int64_t first = launch.out.begin / granule; first < end; first += most) {
      Product product = size_;
      (is_one_product() ? product.m : product.count) *= std::min(most, end - first);
      product.a = address(launch.in[0], arithmetic_.dtype, first * size_.a_step);
      product.b = address(launch.in[1], arithmetic_.dtype, first * size_.b_step);
      product.c = address(launch.out, arithmetic_.sums(), first * granule);
      gemm(product, launch.work, launch.stream);
    }
  }

  Product size_;
};

class RunsStep final : public GemmStep {
 public:
  RunsStep(Builder& graph, Arithmetic arithmetic, const Product& size, const Stream& a,
           const Stream& b)
      : GemmStep{arithmetic}, size_{size} {
    size_.a_is_transposed = true;
    granule = size.m * size.n;
    inputs = {
        graph.input(as_factor(graph, a, arithmetic), Reach::blocks(granule, size.k * size.m)),
        graph.input(as_factor(graph, b, arithmetic), Reach::blocks(granule, size.k * size.n))};
    hints.cost = 2 + static_cast<double>(size.k) * arithmetic.cost();
  }

 private:
  std::optional<Product> usual_product(int64_t) const override { return size_; }

  void multiply(const Gemm& gemm, const Launch& launch) const override {
    const int64_t rows = launch.in[0].end / size_.m;
    for (int64_t run = launch.out.begin / granule; run < launch.out.end / granule; ++run) {
      const int64_t first = run * size_.k;
      Product product = size_;
      product.k = std::min(size_.k, rows - first);
      product.a = address(launch.in[0], arithmetic_.dtype, first * size_.m);
      product.b = address(launch.in[1], arithmetic_.dtype, first * size_.n);
      product.c = address(launch.out, arithmetic_.sums(), run * granule);
      gemm(product, launch.work, launch.stream);
    }
  }

  Product size_;
};

}  // namespace

Stream as_factor(Builder& graph, const Stream& in, Arithmetic arithmetic) {
  return in.dtype() == arithmetic.dtype ? in : graph.convert(in, arithmetic.dtype);
}

Stream mapped_products(Builder& graph, Arithmetic arithmetic, const Product& size, const Factor& a,
                       const Factor& b, const StreamType& type) {
  if (std::max({size.m, size.k, size.n}) > Product::kLargestSize)
    throw InputError{"the matrices of a stack may have at most 2^30 rows and columns"};
  return graph.step(std::make_shared<MappedStep>(graph, arithmetic, size, a, b), type);
}

Stream products_of_runs(Builder& graph, Arithmetic arithmetic, const Product& size, const Stream& a,
                        const Stream& b) {
  Lengths& lengths = graph.lengths();
  const int runs = lengths.scaled(lengths.joined(a.length, b.length), 1, size.k);
  const StreamType type{arithmetic.sums(), {size.m, size.n}, runs};
  // Behind a ring, a fold can take many products at a time without holding as many runs.
  return graph.through_host(
      graph.step(std::make_shared<RunsStep>(graph, arithmetic, size, a, b), type), nullptr, type);
}

}  // namespace flowrun
