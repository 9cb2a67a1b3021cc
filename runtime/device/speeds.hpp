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

  double cache_bytes = 32 << 20;  // a size: what the CPU's last cache keeps of one job

  // Of one core.
  double core_additions = 16e9;
  double core_read_bytes = 5e9;       // out of the page cache
  double core_fed_bytes = 3e9;        // from there to a GPU
  double core_cleared_bytes = 2.8e9;  // of a new array

  // Of all the cores together.
  double memory_bytes = 80e9;    // read by a kernel
  double uncached_bytes = 40e9;  // written by one kernel, and read by the next
  double spilled_bytes = 30e9;   // written in one pass, and read in the next
  double disk_spilled_bytes = 1e9;
  double window_bytes = 25e9;     // gathered for a tile, and scattered again
  double cpu_swept_bytes = 50e9;  // by a user's kernel, step after step
  double cpu_stencil_work = 1.5e12;

  double fed_bytes = 38e9;
  double returned_bytes = 46e9;
  double two_way_loss =
      0.15;  // the share of the shorter way's time that the longer one doesn't hide
  double gpu_additions = 10e12;
  double gpu_swept_bytes = 1.5e12;
  double gpu_stencil_work = 10e12;
  double gpu_fused_stencil_work = 45e12;
  double gpu_stencil_additions = 3e12;

  double gpu_start_seconds = 0.3;      // the driver's start and stop
  double open_gpu_job_seconds = 2e-3;  // to get a job going on one that is open
  double pass_seconds = 5e-3;
  double window_seconds = 100e-6;
  double gpu_step_seconds = 1e-6;

  // The figures that `auto` goes by, for another GPU.
  Speeds scaled_to(const GpuPeaks& gpu) const {
    Speeds scaled = *this;
    const double bus = 0.85 * gpu.bus_bytes_per_second;  // less the packets' headers
    scaled.fed_bytes = std::min(fed_bytes, bus);
    scaled.returned_bytes = std::min(returned_bytes, bus);
    scaled.gpu_additions *= gpu.additions_per_second / kMeasuredGpu.additions_per_second;
    return scaled;
  }
};

// Ops cut their tiles by these, since they do that before any GPU is asked, and alike on all ranks.
inline constexpr Speeds kSpeeds;

}  // namespace flowrun
