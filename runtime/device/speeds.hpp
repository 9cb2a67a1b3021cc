#pragma once

#include <algorithm>

namespace flowrun {

// What one GPU can do at best.
struct GpuPeaks {
  double additions_per_second;  // in float32
  double bus_bytes_per_second;  // one way
};

// All that flowrun assumes of the hardware, per second unless a name says otherwise. The defaults
// were measured on the host in docs/performance.md. No result depends on them.
struct Speeds {
  static constexpr GpuPeaks kMeasuredGpu{33e12, 63e9};

  // Of one core.
  double core_additions = 16e9;
  double core_read_bytes = 5e9;  // out of the page cache
  double core_fed_bytes = 3e9;   // from there to a GPU

  // Of all the cores together.
  double memory_bytes = 150e9;
  double fresh_memory_bytes = 60e9;  // which must be cleared first
  double spilled_bytes = 30e9;       // written in one pass, and read in the next
  double disk_spilled_bytes = 1e9;
  double window_bytes = 25e9;     // gathered for a tile, and scattered again
  double cpu_swept_bytes = 50e9;  // by a user's kernel, step after step
  double cpu_stencil_work = 1.5e12;

  double fed_bytes = 40e9;
  double returned_bytes = 36e9;
  double gpu_additions = 10e12;
  double gpu_swept_bytes = 1.5e12;
  double gpu_stencil_work = 10e12;
  double gpu_fused_stencil_work = 45e12;
  double gpu_stencil_additions = 3e12;

  double gpu_start_seconds = 0.35;     // the driver's start and stop
  double open_gpu_job_seconds = 2e-3;  // to get a job going on one that is open
  double pass_seconds = 5e-3;
  double window_seconds = 100e-6;
  double gpu_step_seconds = 1e-6;

  // The figures that `auto` goes by, for another GPU.
  Speeds scaled_to(const GpuPeaks& gpu) const {
    Speeds scaled = *this;
    const double bus = gpu.bus_bytes_per_second / kMeasuredGpu.bus_bytes_per_second;
    // On a slower bus, the host's threads keep up with more of it.
    scaled.fed_bytes = std::min(fed_bytes, 0.85 * gpu.bus_bytes_per_second);
    scaled.returned_bytes *= std::min(1.0, 1.4 * bus);
    scaled.gpu_additions *= gpu.additions_per_second / kMeasuredGpu.additions_per_second;
    return scaled;
  }
};

// Ops cut their tiles by these, since they do that before any GPU is asked, and alike on all ranks.
inline constexpr Speeds kSpeeds;

}  // namespace flowrun
