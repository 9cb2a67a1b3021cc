// Several steps in one launch. A block keeps a tile in its registers, a patch for each thread. The
// lanes of a warp lie along the last axis and shuffle their edges; the warps lie along the one
// before, and pass theirs through shared memory. Each step spoils a rim of the tile, so tiles
// overlap.
//
// The generated source defines what stencil_single.cuh needs, and the sizes of a patch and a block.
using namespace stencil;

constexpr int kHeight = kWarps * kRows;
constexpr int kWidth = 32 * kColumns;
constexpr int kThreads = 32 * kWarps;
constexpr int kUp = kRadius[2];
constexpr int kLeft = kRadius[3];
__device__ constexpr int kTile[kAxes] = {1, kPlanes, kHeight, kWidth};

struct alignas(sizeof(T) * kColumns < 16 ? sizeof(T) * kColumns : 16) Row {
  T cell[kColumns];
};
using Patch = Row[kPlanes][kRows];
using Tile = Row[kPlanes][kHeight][32];

FLOWRUN_INLINE int lane() { return threadIdx.x % 32; }
FLOWRUN_INLINE int top_row() { return threadIdx.x / 32 * kRows; }

// The tile's rows, with the lanes side by side as global memory likes them.
template <int kUnroll, class Visit>
FLOWRUN_INLINE void each_cell(Tile& tile, Visit visit) {
#pragma unroll kUnroll
  for (int row = 0; row < kPlanes * kRows; ++row) {
    const int z = row / kRows;
    const int y = top_row() + row % kRows;
#pragma unroll
    for (int k = 0; k < kColumns; ++k)
      visit(z, y, 32 * k + lane(), reinterpret_cast<T*>(tile[z][y])[32 * k + lane()]);
  }
}

// The part of the grid that a block holds, and the part of that which it writes.
struct Site {
  i64 origin[kAxes];
  int first[kAxes];
  int last[kAxes];
  bool has_ghosts = false;

  FLOWRUN_INLINE Site(const Sweep& job, const Grid& grid) {
    u32 block = blockIdx.x;
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      first[axis] = job.steps * int(kRadius[axis]);
      const int own = kTile[axis] - 2 * first[axis];
      const u32 blocks = (job.box.end[axis] - job.box.begin[axis] + own - 1) / own;
      const i64 begin = job.box.begin[axis] + i64(block % blocks) * own;
      block /= blocks;
      origin[axis] = begin - first[axis];
      last[axis] = first[axis] + int(min(i64(own), job.box.end[axis] - begin));
      has_ghosts |= kRadius[axis] > 0 && !grid.wraps(axis) &&
                    (origin[axis] < 0 || origin[axis] + kTile[axis] > grid.size[axis]);
    }
  }

  FLOWRUN_INLINE i64 element(const Grid& grid) const {
    i64 index = 0;
    for (int axis = kFirstAxis; axis < kAxes; ++axis) index += origin[axis] * grid.stride(axis);
    return index;
  }
};

// What lies outside the input is either a ghost or not needed, so any value will do.
FLOWRUN_INLINE void load(Tile& tile, const Sweep& job, const Grid& grid, const Site& site) {
  Box held{};
  bool is_held = true;
#pragma unroll
  for (int axis = kFirstAxis; axis < kAxes; ++axis) {
    const bool first = axis == kFirstAxis;
    held.begin[axis] = first ? (job.from.begin + grid.stride(axis) - 1) / grid.stride(axis) : 0;
    held.end[axis] = first ? job.from.end / grid.stride(axis) : grid.size[axis];
    is_held &=
        site.origin[axis] >= held.begin[axis] && site.origin[axis] + kTile[axis] <= held.end[axis];
  }
  if (is_held) {
    const T* corner = job.from.at<T>(site.element(grid));
    return each_cell<64>(tile, [&](int z, int y, int x, T& cell) {
      cell = __ldg(corner + z * grid.stride(1) + y * grid.stride(2) + x);
    });
  }
  each_cell<2>(tile, [&](int z, int y, int x, T& cell) {
    const int local[kAxes]{0, z, y, x};
    i64 index = 0;
#pragma unroll
    for (int axis = kFirstAxis; axis < kAxes; ++axis) {
      i64 position = site.origin[axis] + local[axis];
      if (grid.wraps(axis)) position = grid.folded(position, axis);
      index += max(held.begin[axis], min(position, held.end[axis] - 1)) * grid.stride(axis);
    }
    cell = __ldg(job.from.at<T>(index));
  });
}

FLOWRUN_INLINE void store(Tile& tile, const Sweep& job, const Grid& grid, const Site& site) {
  T* corner = job.to.at<T>(site.element(grid));
  const auto owns = [&](int axis, int at) {
    return at >= site.first[axis] && at < site.last[axis];
  };
  each_cell<64>(tile, [&](int z, int y, int x, T& cell) {
    if (owns(1, z) && owns(2, y) && owns(3, x))
      corner[z * grid.stride(1) + y * grid.stride(2) + x] = cell;
  });
}

FLOWRUN_INLINE void fill_all_ghosts(Tile& tile, const Grid& grid, const Site& site) {
  const Block along[kAxes]{{},
                           {site.origin[1], 1, kPlanes, kHeight * kWidth},
                           {site.origin[2], kPlanes, kHeight, kWidth},
                           {site.origin[3], kPlanes * kHeight, kWidth, 1}};
#pragma unroll
  for (int axis = 1; axis < kAxes; ++axis) {
    if (kRadius[axis] == 0 || grid.wraps(axis)) continue;
    fill_ghosts(reinterpret_cast<T*>(tile), along[axis], grid, axis, kRadius[axis], threadIdx.x,
                kThreads);
    __syncthreads();
  }
}

template <class Visit>
FLOWRUN_INLINE void each_own_row(Tile& tile, Patch& patch, Visit visit) {
#pragma unroll
  for (int z = 0; z < kPlanes; ++z) {
#pragma unroll
    for (int y = 0; y < kRows; ++y) visit(y, tile[z][top_row() + y][lane()], patch[z][y]);
  }
}

// A row is computed as soon as its last neighbour is at hand, so that few are live at once.
FLOWRUN_INLINE void advance(const Job& job, const Tile& tile, Patch& patch) {
  constexpr int kBack = kRadius[1];
  T around[kPlanes][kRows + 2 * kUp][kColumns + 2 * kLeft];
#pragma unroll
  for (int z = 0; z < kPlanes; ++z) {
#pragma unroll
    for (int y = -kUp; y < kRows + kUp; ++y) {
      const Row row = y >= 0 && y < kRows
                          ? patch[z][y]
                          : tile[z][max(0, min(top_row() + y, kHeight - 1))][lane()];
      T* wide = around[z][kUp + y];
#pragma unroll
      for (int x = 0; x < kColumns; ++x) wide[kLeft + x] = row.cell[x];
#pragma unroll
      for (int x = 0; x < kLeft; ++x) {
        if (!kHasCorners && (y < 0 || y >= kRows)) continue;
        wide[x] = __shfl_up_sync(~0U, row.cell[kColumns - kLeft + x], 1);
        wide[kLeft + kColumns + x] = __shfl_down_sync(~0U, row.cell[x], 1);
      }
      if (z < 2 * kBack || y < kUp) continue;
#pragma unroll
      for (int x = 0; x < kColumns; ++x) {
        T sum = 0;
#pragma unroll
        for (int k = 0; k < kTapCount; ++k) {
          const i64* offset = kTaps[k].offset;
          sum = fma(job.weight(k),
                    around[z - kBack + offset[1]][y + offset[2]][kLeft + x + offset[3]], sum);
        }
        patch[z - kBack][y - kUp].cell[x] = sum;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocksAtOnce)
    sweep(const __grid_constant__ Job job) {
  extern __shared__ Row shared[];
  Tile& tile = *reinterpret_cast<Tile*>(shared);
  const Grid grid = grid_of(job);
  const Site site{job, grid};
  Patch patch;
  load(tile, job, grid, site);
  __syncthreads();
  // Ghosts are set in shared memory, so a tile that has some goes through there for every step.
  for (int left = job.steps; left > 0;) {
    if (site.has_ghosts) fill_all_ghosts(tile, grid, site);
    each_own_row(tile, patch, [](int, Row& kept, Row& own) { own = kept; });
    for (;;) {
      advance(job, tile, patch);
      __syncthreads();
      if (--left == 0 || site.has_ghosts) break;
      each_own_row(tile, patch, [](int y, Row& kept, Row& own) {
        if (y < kUp || y >= kRows - kUp) kept = own;
      });
      __syncthreads();
    }
    each_own_row(tile, patch, [](int, Row& kept, Row& own) { kept = own; });
    __syncthreads();
  }
  store(tile, job, grid, site);
}
