// Wraps an unchanged CUB routine: the sum of each frame.
#include <flowrun/plugin.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_segmented_reduce.cuh>

struct RowStart {
  int64_t width;
  __host__ __device__ int64_t operator()(int64_t row) const { return row * width; }
};

// With no workspace, CUB only says how much it needs.
static cudaError_t sum(flowrun_chunk& chunk) {
  const auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int64_t>{0},
                                                      RowStart{chunk.node->in[0].frame[0]});
  return cub::DeviceSegmentedReduce::Sum(
      chunk.workspace, chunk.workspace_bytes,
      chunk.in ? static_cast<const float*>(chunk.in[0]) : nullptr, static_cast<float*>(chunk.out),
      chunk.frames, starts, starts + 1, static_cast<cudaStream_t>(chunk.stream));
}

static const char* shape(const flowrun_node* node, flowrun_shape* shape) {
  shape->out.rank = 0;
  return node->in[0].rank == 1 && strcmp(node->in[0].dtype, "float32") == 0
             ? nullptr
             : "row_sums takes rows of float32";
}

static size_t workspace(const flowrun_node* node, int64_t frames) {
  flowrun_chunk query{.frames = frames, .node = node};
  sum(query);
  return query.workspace_bytes;
}

static const char* run(const flowrun_chunk* given) {
  flowrun_chunk chunk = *given;
  const cudaError_t status = sum(chunk);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

FLOWRUN_PLUGIN(row_sums) = {
    .version = FLOWRUN_PLUGIN_VERSION, .shape = shape, .workspace = workspace, .run = run};
