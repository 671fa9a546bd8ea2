// The order of updates that does several steps for one pass over memory.
//
// A cell can take its next step once its neighbours have taken the present one. The slowest axis
// (y, or z in 3D) is cut into a slab for each thread. First every thread takes its slab through
// all steps of the pass, a line narrower on each side with each step; then, after a barrier, it
// fills in the wedge that this left at its slab's start. Either shape is swept as a wavefront, in
// tiles of the other axes (columns, and rows in 3D) that lean back by one a step, so that the lines
// in use stay in cache. All axes count as rings: the columns are one, and it evens out the wedges.
#pragma once

#include <climits>

#include "kernel.h"

struct Blocking {
    int depth;          // steps a pass: even, and at most half of the thinnest slab
    int columns, rows;  // of a tile

    bool operator==(const Blocking& other) const {
        return depth == other.depth && columns == other.columns && rows == other.rows;
    }
};

// At step t, the lines from `from + t * narrowing` up to `to - t * narrowing`.
struct Shape {
    int from, to, narrowing;
};

// One tile's part of a ring of `extent` places.
struct Arc {
    int extent, length, start = 0;

    bool is_whole() const { return length >= extent; }
    bool is_needed(int depth) const { return start < (is_whole() ? 1 : extent + 2 * depth); }
    int size() const { return std::min(length, extent); }
    // What the steps of a pass touch together.
    int first(int depth) const { return is_whole() ? 0 : start - depth; }
    int reach(int depth) const { return is_whole() ? extent : length + depth; }

    // Step t goes once round the ring from t, so it never needs what a later tile makes.
    template <class Visit> void stretches(int step, Visit visit) const {
        int from = is_whole() ? 0 : std::max(step, start - step);
        int to = is_whole() ? extent : std::min(extent + step, start + length - step);
        for (; from < to; from = 0, to -= extent) {
            while (from >= extent) from -= extent, to -= extent;
            visit(from, std::min(to, extent));
        }
    }
};

// Spreads a tile's next line over the updates of one wavefront.
inline Lookahead next_line(const Kernel& kernel, const Grid& grid, int line, Arc x, Arc y,
                           int depth) {
    if (line < 0) line += grid.size;
    constexpr int STREAMS = Lookahead::STREAMS;
    const uintptr_t start = D == 2 ? kernel.address(x.first(depth), line, 0)
                                   : kernel.address(x.first(depth), y.first(depth), line);
    const size_t row = grid.y_stride * sizeof(Stored), updates = size_t(depth) * x.size() * y.size();
    if (D == 3 && x.is_whole()) {
        const size_t share = row * y.reach(depth) / STREAMS;
        return {start, share, share, share / updates + 1};
    }
    const size_t length = x.reach(depth) * COLUMN * sizeof(Stored);
    const int turns = (y.reach(depth) + STREAMS - 1) / STREAMS;
    return {start, row, length, length * turns / updates + 1};
}

inline void sweep_tile(const Kernel& kernel, const Grid& grid, Shape shape, Arc x, Arc y,
                       int depth) {
    for (int front = shape.from; front < shape.to + 2 * depth; front++) {
        Lookahead ahead = next_line(kernel, grid, front + 1, x, y, depth);
        for (int step = 0; step < depth; step++) {
            int line = front - step;
            if (line < shape.from + step * shape.narrowing ||
                line >= shape.to - step * shape.narrowing)
                continue;
            if (line < 0) line += grid.size;
            const auto update = step % 2 ? &Kernel::streaming_step : &Kernel::local_step;
            y.stretches(step, [&](int first, int end) {
                for (int row = first; row < end; row++)
                    x.stretches(step, [&](int from, int to) {
                        (kernel.*update)(from, to, D == 2 ? line : row, D == 2 ? 0 : line, ahead);
                    });
            });
        }
    }
}

inline void sweep(const Kernel& kernel, const Grid& grid, Shape shape, Blocking blocking) {
    const int depth = blocking.depth;
    for (Arc x{grid.columns, blocking.columns}; x.is_needed(depth); x.start += x.length)
        for (Arc y{grid.layers(), blocking.rows}; y.is_needed(depth); y.start += y.length)
            sweep_tile(kernel, grid, shape, x, y, depth);
}

// Called by every thread of a parallel region. With fewer `lines` than a slab has, it leaves no
// valid flow, and serves only to time a blocking.
inline void pass(const Kernel& kernel, const Grid& grid, Blocking blocking, int thread,
                 int threads, int lines = INT_MAX) {
    const int from = int64_t(grid.size) * thread / threads,
              to = int64_t(grid.size) * (thread + 1) / threads;
    sweep(kernel, grid, {from, from + std::min(lines, to - from), 1}, blocking);
#pragma omp barrier
    sweep(kernel, grid, {from, from, -1}, blocking);
#pragma omp barrier
}
