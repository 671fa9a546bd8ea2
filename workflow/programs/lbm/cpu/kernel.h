// One step on a stretch of one row, a vector of cells at a time.
#pragma once

#include <algorithm>

#include "../common/grid.h"
#include "../common/physics.h"
#include "simd.h"

constexpr int COLUMN = Q * LANES;

// A column's populations lie together, so a row is one stream for the prefetcher. An odd number
// of vectors from row to row keeps neighbouring rows out of each other's cache sets.
inline Grid cpu_grid(int size) {
    Grid grid(size, LANES);
    grid.q_stride = LANES;
    grid.column_stride = COLUMN;
    grid.y_stride = (grid.columns | 1) * COLUMN;
    grid.z_stride = (size | 1) * grid.y_stride;
    grid.length = size_t(size) * (D == 3 ? grid.z_stride : grid.y_stride);
    return grid;
}

// Memory that is needed soon, fetched a little with every column so that arithmetic hides the wait.
// It is walked as several streams, since the processor's own prefetcher, which these touches set
// going, runs only a little ahead of each. When they have gone `length` bytes, the next ones start.
struct Lookahead {
    // A cache line from each is enough for the usual depth to cover a column.
    static constexpr int STREAMS = (COLUMN * sizeof(Stored) - 1) / 64 / (D == 2 ? 9 : 4) + 1;
    uintptr_t start, spacing, length, stride, gone = 0;

    void fetch() {
        unrolled<STREAMS>([&](auto stream) {
            __builtin_prefetch(reinterpret_cast<void*>(start + gone + stream.value * spacing), 0, 2);
        });
        gone += stride;
    }
    void turn() {
        if (gone >= length) start += STREAMS * spacing, gone = 0;
    }
};

// From a column's start to the slot of each direction, in a local step.
struct OwnSlots {
    bool under_lid;
    template <int q> ptrdiff_t operator()(Index<q>) const { return q * LANES; }
};

// The same in a streaming step, for a row that lies against a wall.
struct WallSlots {
    const ptrdiff_t* table;
    bool under_lid;
    template <int q> ptrdiff_t operator()(Index<q>) const { return table[q]; }
    template <int q> bool bounces(Index<q>) const { return table[q] == q * LANES; }
};

// And for any other row. Two strides fit in the registers, where a table of offsets does not.
struct InnerSlots {
    ptrdiff_t y_stride, z_stride;
    static constexpr bool under_lid = false;
    template <int q> ptrdiff_t operator()(Index<q>) const {
        constexpr Direction c = direction(q);
        return opposite(q) * LANES - c.x * COLUMN - c.y * y_stride - c.z * z_stride;
    }
    template <int q> bool bounces(Index<q>) const { return false; }
};

class Kernel {
  public:
    Kernel(const Grid& grid, Stored* populations, double omega)
        : grid(grid), populations(populations), rates(omega) {
        const int sample[] = {0, -1, grid.size - 1};
        for (int y : sample)
            for (int z : sample)
                for (int q = 0; q < Q; q++)
                    slots[side(y)][side(z)][q] =
                        grid.walled(direction(q), y, z) ? q * LANES : grid.upstream(q);
    }

    __attribute__((flatten)) void local_step(int from, int to, int y, int z,
                                             Lookahead& ahead) const {
        update(from, to, y, z, OwnSlots{y == grid.size - 1}, ahead);
    }

    __attribute__((flatten)) void streaming_step(int from, int to, int y, int z,
                                                 Lookahead& ahead) const {
        if (side(y) == 1 && (D == 2 || side(z) == 1))
            stream(from, to, y, z, InnerSlots{grid.y_stride, grid.z_stride}, ahead);
        else
            stream(from, to, y, z, WallSlots{slots[side(y)][side(z)], y == grid.size - 1}, ahead);
    }

    uintptr_t address(int column, int y, int z) const {
        return uintptr_t(populations) + grid.column_start(column, y, z) * sizeof(Stored);
    }

  private:
    int side(int position) const { return position == 0 ? 0 : position == grid.size - 1 ? 2 : 1; }

    template <class Slots>
    void stream(int from, int to, int y, int z, Slots slot, Lookahead& ahead) const {
        while (from < to) {
            int edge = std::min(to, grid.columns - 1);
            for (int column : {0, grid.last_cell_column, grid.first_spare_column})
                if (column >= from) edge = std::min(edge, column);
            update(from, edge, y, z, slot, ahead);
            if (edge == to) break;
            ahead.fetch();
            if (!grid.has_right_edge(edge))
                update_edge<true, false>(edge, y, z, slot);
            else if (!grid.has_left_edge(edge))
                update_edge<false, true>(edge, y, z, slot);
            else
                update_edge<true, true>(edge, y, z, slot);
            from = edge + 1;
        }
    }

    template <class Slots>
    void update(int from, int to, int y, int z, Slots slot, Lookahead& lookahead) const {
        if (from == to) return;
        const Rates own_rates = rates;  // copies, which the stores below cannot alias
        Lookahead ahead = lookahead;
        const auto reader = [&](const Stored* cell) {
            return [=](auto q) { return load(cell + slot(q)); };
        };
        const auto finish = [&](Stored* cell, const Collision<Lanes>& collision) {
            ahead.fetch();
            relax_in_place(collision, own_rates, slot.under_lid, reader(cell),
                           [&](auto q, Lanes value) { store(cell + slot(q), value); });
        };
        // Summing up the next column before relaxing this one hides the waits for the level 2
        // cache and for the division.
        Stored* cell = populations + grid.column_start(from, y, z);
        Collision<Lanes> present(reader(cell));
        for (int column = from + 1; column < to; column++, cell += COLUMN) {
            const Collision<Lanes> next(reader(cell + COLUMN));
            finish(cell, present);
            present = next;
        }
        finish(cell, present);
        lookahead = ahead;
        lookahead.turn();
    }

    // The lanes of an edge column go different ways, so they are rotated and blended. Those that
    // are not this column's are written back unchanged, which the schedule makes safe: no other
    // thread is at work in the neighbouring rows.
    template <bool Left, bool Right, class Slots>
    void update_edge(int column, int y, int z, Slots slot) const {
        Stored* cell = populations + grid.column_start(column, y, z);
        const Lanes x = lane_numbers(EachLane{}) * Real(grid.columns) + Real(column);
        const auto left_wall = grid.wall_before<Lanes, Real>(x);
        const auto right_wall = grid.wall_before<Lanes, Real>(x + Real(1));
        const bool left_seam = column == 0, right_seam = column == grid.columns - 1;
        const ptrdiff_t around = ptrdiff_t(grid.columns) * COLUMN;

        const auto exchange = [&](auto index, auto writing, Lanes value) {
            constexpr int q = decltype(index)::value, cx = direction(q).x;
            Stored *own = cell + q * LANES, *other = cell + slot(index);
            if (cx == 0 || !(cx > 0 ? Left : Right) || slot.bounces(index)) {
                if (!writing) return load(other);
                store(other, value);
                return value;
            }
            const auto wall = cx > 0 ? left_wall : right_wall;
            const bool seam = cx > 0 ? left_seam : right_seam;
            if (seam) other += cx * around;
            const Lanes upstream = seam ? rotated<cx>(load(other), EachLane{}) : load(other);
            if (!writing) return wall ? load(own) : upstream;
            const Lanes sent = wall ? upstream : value;
            store(other, seam ? rotated<-cx>(sent, EachLane{}) : sent);
            store(own, wall ? value : load(own));
            return value;
        };
        Lanes f[Q];
        unrolled<Q>([&](auto q) { f[q.value] = exchange(q, std::false_type{}, Lanes{}); });
        const auto read = [&](auto q) { return f[q.value]; };
        relax_in_place(Collision<Lanes>(read), Rates(rates), slot.under_lid, read,
                       [&](auto q, Lanes value) { exchange(q, std::true_type{}, value); });
    }

    Grid grid;
    Stored* populations;
    Rates rates;
    ptrdiff_t slots[3][3][Q];  // of a streaming step, for each way a row can lie against the walls
};
