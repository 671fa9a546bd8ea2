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
struct Lookahead {
    // Enough cache lines for the usual depth to cover a column.
    static constexpr int LINES = (COLUMN * sizeof(Stored) - 1) / 64 / (D == 2 ? 9 : 4) + 1;
    uintptr_t address, stride;

    void fetch() {
        for (int line = 0; line < LINES; line++)
            __builtin_prefetch(reinterpret_cast<void*>(address + 64 * line), 0, 2);
        address += stride;
    }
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
        update(from, to, y, z, [](int q) { return q * LANES; }, ahead);
    }

    __attribute__((flatten)) void streaming_step(int from, int to, int y, int z,
                                                 Lookahead& ahead) const {
        const ptrdiff_t* row_slots = slots[side(y)][side(z)];
        while (from < to) {
            int edge = std::min(to, grid.columns - 1);
            for (int column : {0, grid.last_cell_column, grid.first_spare_column})
                if (column >= from) edge = std::min(edge, column);
            update(from, edge, y, z, [=](int q) { return row_slots[q]; }, ahead);
            if (edge == to) break;
            if (!grid.has_right_edge(edge))
                update_edge<true, false>(edge, y, z, row_slots);
            else if (!grid.has_left_edge(edge))
                update_edge<false, true>(edge, y, z, row_slots);
            else
                update_edge<true, true>(edge, y, z, row_slots);
            from = edge + 1;
        }
    }

    uintptr_t address(int column, int y, int z) const {
        return uintptr_t(populations) + grid.column_start(column, y, z) * sizeof(Stored);
    }

  private:
    int side(int position) const { return position == 0 ? 0 : position == grid.size - 1 ? 2 : 1; }

    template <class Slot>
    void update(int from, int to, int y, int z, Slot slot, Lookahead& lookahead) const {
        if (from == to) return;
        const Rates own_rates = rates;  // copies, which the stores below cannot alias
        Lookahead ahead = lookahead;
        const bool under_lid = y == grid.size - 1;
        const auto reader = [&](const Stored* cell) {
            return [=](auto q) { return load(cell + slot(q.value)); };
        };
        const auto finish = [&](Stored* cell, const Collision<Lanes>& collision) {
            ahead.fetch();
            relax_in_place(collision, own_rates, under_lid, reader(cell),
                           [&](auto q, Lanes value) { store(cell + slot(q.value), value); });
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
    }

    // The lanes of an edge column go different ways, so they are rotated and blended. Those that
    // are not this column's are written back unchanged, which the schedule makes safe: no other
    // thread is at work in the neighbouring rows.
    template <bool Left, bool Right>
    void update_edge(int column, int y, int z, const ptrdiff_t* row_slots) const {
        Stored* cell = populations + grid.column_start(column, y, z);
        const Lanes x = lane_numbers(EachLane{}) * Real(grid.columns) + Real(column);
        const auto left_wall = grid.wall_before<Lanes, Real>(x);
        const auto right_wall = grid.wall_before<Lanes, Real>(x + Real(1));
        const bool left_seam = column == 0, right_seam = column == grid.columns - 1;
        const ptrdiff_t around = ptrdiff_t(grid.columns) * COLUMN;

        const auto exchange = [&](auto index, auto writing, Lanes value) {
            constexpr int q = decltype(index)::value, cx = direction(q).x;
            Stored *own = cell + q * LANES, *other = cell + row_slots[q];
            if (cx == 0 || !(cx > 0 ? Left : Right) || other == own) {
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
        relax_in_place(Collision<Lanes>(read), Rates(rates), y == grid.size - 1, read,
                       [&](auto q, Lanes value) { exchange(q, std::true_type{}, value); });
    }

    Grid grid;
    Stored* populations;
    Rates rates;
    ptrdiff_t slots[3][3][Q];  // of a streaming step, for each way a row can lie against the walls
};
