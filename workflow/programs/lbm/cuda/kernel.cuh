// One step on the GPU. Each thread updates a pack of cells, eight bytes of every population.
//
// Each direction has its own array. In it the lanes of a column fill one 32-byte sector, and y
// runs next, so a warp reads and writes whole, aligned, consecutive sectors in every direction and
// precision. The folded axis is the slowest, which puts its seams into blocks of their own.
#pragma once

#include "../common/grid.h"
#include "../common/physics.h"

constexpr int PACK_BYTES = 8, SECTOR_BYTES = 32;
constexpr int PACK = PACK_BYTES / sizeof(Stored);
constexpr int LANES = SECTOR_BYTES / sizeof(Stored);
constexpr int PACKS_A_SECTOR = SECTOR_BYTES / PACK_BYTES;

// A block has 65,536 registers, and a 3D cell needs over 64 a thread.
constexpr int LARGEST_BLOCK = Q == 9 ? 1024 : Q == 19 ? 512 : 256;

inline Grid gpu_grid(int size) {
    Grid grid(size, LANES);
    grid.y_stride = LANES;
    grid.z_stride = ptrdiff_t((size + 3) / 4 * 4) * LANES;  // rows start on 128-byte lines
    grid.column_stride = grid.z_stride * grid.layers();
    grid.q_stride = grid.column_stride * grid.columns;
    grid.length = size_t(grid.q_stride) * Q;
    return grid;
}

inline dim3 blocks_for(const Grid& grid, int block) {
    return dim3((grid.size * PACKS_A_SECTOR + block - 1) / block, grid.layers(), grid.columns);
}

// One population of neighbouring lanes, as a queue: a cell leaves at the front and its new value
// joins at the back. That lets a loop go through the cells, where unrolled code runs out of
// registers.
template <int Cells> struct alignas(Cells * sizeof(Stored)) Pack {
    Stored cell[Cells];

    __device__ __forceinline__ Stored front() const { return cell[0]; }
    __device__ __forceinline__ void cycle(Stored value) {
        unrolled<Cells - 1>([&](auto i) { cell[i.value] = cell[i.value + 1]; });
        cell[Cells - 1] = value;
    }
};

#if LBM_BITS == 16
// In an array, each half would take a register of its own.
template <> struct alignas(PACK_BYTES) Pack<PACK> {
    uint64_t cells;

    __device__ __forceinline__ Stored front() const { return Stored(cells); }
    __device__ __forceinline__ void cycle(Stored value) {
        cells = cells >> 16 | uint64_t{value} << 48;
    }
};
#endif

// Slots are counted in packs, modulo 2^32, so that an address takes one register and one addition.
constexpr double LARGEST_GRID_BYTES = 0x1p32 * PACK_BYTES;

// All that a step needs, worked out once on the host and read from the GPU's constant bank.
struct Step {
    Pack<PACK>* packs;
    Grid grid;
    Rates rates;
    uint32_t own[Q], upstream[Q], column_stride, z_stride, around;

    Step(Stored* populations, const Grid& grid, double omega)
        : packs(reinterpret_cast<Pack<PACK>*>(populations)),
          grid(grid),
          rates(omega),
          column_stride(grid.column_stride / PACK),
          z_stride(grid.z_stride / PACK),
          around(grid.columns * column_stride) {
        for (int q = 0; q < Q; q++) {
            own[q] = uint32_t(q * grid.q_stride / PACK);
            upstream[q] = uint32_t(grid.upstream(q) / PACK);
        }
    }
};

// All loads come before any arithmetic, so that a thread has every direction in flight at once.
template <int Cells, class Slot>
__device__ __forceinline__ void update(const Rates& rates, bool under_lid, Slot slot) {
    Pack<Cells> packs[Q];
    unrolled<Q>([&](auto q) { packs[q.value] = *slot(q); });
#pragma unroll 1
    for (int cell = 0; cell < Cells; cell++) {
        Real f[Q];
        unrolled<Q>([&](auto q) { f[q.value] = decode(packs[q.value].front()); });
        const auto read = [&](auto q) { return f[q.value]; };
        relax_in_place(Collision<Real>(read), rates, under_lid, read,
                       [&](auto q, Real value) { packs[q.value].cycle(encode(value)); });
    }
    unrolled<Q>([&](auto q) { *slot(q) = packs[q.value]; });
}

// The lanes of an edge column go different ways, so it is done a cell at a time.
__device__ __forceinline__ void update_edge(const Step& step, uint32_t sector, int column, int y,
                                            int z, int lane) {
    const Grid& grid = step.grid;
    const int x = lane * grid.columns + column;
    update<1>(step.rates, y == grid.size - 1, [&](auto index) {
        constexpr int q = decltype(index)::value;
        constexpr Direction c = direction(q);
        const bool wall = grid.walled(c, y, z) || (c.x != 0 && grid.wall_before(x + (c.x < 0)));
        const bool seam = !wall && c.x != 0 && column == (c.x > 0 ? 0 : grid.columns - 1);
        const uint32_t pack = sector + (wall ? step.own[q] : step.upstream[q]) +
                              (seam ? uint32_t(c.x) * step.around : 0);
        return reinterpret_cast<Pack<1>*>(step.packs + pack) + (lane - (seam ? c.x : 0));
    });
}

// Without the 1, ptxas may spill a few numbers to fit two of the largest blocks on a processor.
template <bool Streaming>
__global__ void __launch_bounds__(LARGEST_BLOCK, 1) take_step(const Step step) {
    const Grid& grid = step.grid;
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = thread / PACKS_A_SECTOR, z = D == 3 ? blockIdx.y : 0;
    if (y >= grid.size) return;
    // The two kinds of step sweep in opposite directions, so each starts on what is still in cache.
    const int column = Streaming ? blockIdx.z : grid.columns - 1 - blockIdx.z;
    const uint32_t pack = column * step.column_stride + z * step.z_stride + thread;

    if (Streaming && (grid.has_left_edge(column) || grid.has_right_edge(column))) {
        const unsigned part = thread % PACKS_A_SECTOR;
#pragma unroll 1
        for (int lane = part; lane < LANES; lane += PACKS_A_SECTOR)
            update_edge(step, pack - part, column, y, z, lane);
        return;
    }
    update<PACK>(step.rates, y == grid.size - 1, [&](auto index) {
        constexpr int q = decltype(index)::value;
        constexpr Direction c = direction(q);
        return step.packs +
               (pack + (!Streaming || grid.walled(c, y, z) ? step.own[q] : step.upstream[q]));
    });
}

__global__ void idle_step(Step) {}
