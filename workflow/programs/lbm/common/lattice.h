// The velocity set, chosen at build time with -DLBM_DIMENSIONS and -DLBM_DIRECTIONS.
#pragma once

#include <utility>

#ifdef __CUDACC__
#define LBM_SHARED __host__ __device__ __forceinline__
#else
#define LBM_SHARED inline
#endif

constexpr int D = LBM_DIMENSIONS;
constexpr int Q = LBM_DIRECTIONS;
constexpr int REST = Q / 2;

struct Direction {
    int x, y, z;
    LBM_SHARED constexpr int length_squared() const { return x * x + y * y + z * z; }
};

// Directions are numbered in the reading order of a 3 x 3 (x 3) block, so opposites mirror.
LBM_SHARED constexpr Direction direction(int q) {
    for (int k = 0;; k++) {
        const Direction c{k % 3 - 1, k / 3 % 3 - 1, D == 3 ? k / 9 - 1 : 0};
        if ((Q != 19 || c.length_squared() < 3) && q-- == 0) return c;
    }
}

// Of the direction that has no part along x.
LBM_SHARED constexpr int index_of(int y, int z) {
    for (int q = 0;; q++)
        if (direction(q).x == 0 && direction(q).y == y && direction(q).z == z) return q;
}

LBM_SHARED constexpr int opposite(int q) { return Q - 1 - q; }

LBM_SHARED constexpr double weight(int q) {
    const double d2q9[] = {4 / 9., 1 / 9., 1 / 36.};
    const double d3q19[] = {1 / 3., 1 / 18., 1 / 36.};
    const double d3q27[] = {8 / 27., 2 / 27., 1 / 54., 1 / 216.};
    return (Q == 9 ? d2q9 : Q == 19 ? d3q19 : d3q27)[direction(q).length_squared()];
}

template <int N> struct Index {
    static constexpr int value = N;
};

template <class Body, int... N>
LBM_SHARED void unrolled(Body body, std::integer_sequence<int, N...>) {
    (body(Index<N>{}), ...);
}

// Calls body(Index<0>) ... body(Index<Count - 1>). With the direction known at compile time,
// products with 0 and 1 never reach the generated code, and populations stay in registers.
template <int Count, class Body> LBM_SHARED void unrolled(Body body) {
    unrolled(body, std::make_integer_sequence<int, Count>{});
}
