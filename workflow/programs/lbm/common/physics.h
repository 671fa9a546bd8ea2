// BGK collision and the moving lid. T is one cell's number on a GPU and a vector on a CPU.
#pragma once

#include "precision.h"

// In cells a step, along +x. The lid is the wall beyond the last y.
constexpr double LID_SPEED = 0.1;

// Sums start from -0.0, the one zero that a compiler may drop from an addition.
template <class T> LBM_SHARED T empty_sum() { return -T{}; }

template <int Sign, class T> LBM_SHARED void accumulate(T& sum, const T& term) {
    if constexpr (Sign > 0) sum += term;
    if constexpr (Sign < 0) sum -= term;
}

template <class T> struct Vector {
    T x = empty_sum<T>(), y = empty_sum<T>(), z = empty_sum<T>();

    template <int q> LBM_SHARED void add_along(const T& amount) {
        accumulate<direction(q).x>(x, amount);
        accumulate<direction(q).y>(y, amount);
        accumulate<direction(q).z>(z, amount);
    }

    template <int q> LBM_SHARED T along() const {
        T sum = empty_sum<T>();
        accumulate<direction(q).x>(sum, x);
        accumulate<direction(q).y>(sum, y);
        accumulate<direction(q).z>(sum, z);
        return sum;
    }

    LBM_SHARED T squared() const { return D == 3 ? x * x + y * y + z * z : x * x + y * y; }
};

// A collision has two halves. Its constructor sums the populations up, and keeps five numbers.
// `relax` then reads them again, a pair at a time, so no lattice needs many registers, and a CPU
// can sum up the next cells while it relaxes these.
//
// `read(q)` gives a population, and `write(q, value, opposite's value)` takes a pair's new ones.
// Both get q as an Index.
#if LBM_CSE

// The factors that depend only on omega and on a direction's squared length.
struct Rates {
    Real kept, even[D + 1] = {}, odd[D + 1] = {};

    explicit Rates(double omega) : kept(1 - omega) {
        for (int q = 0; q < Q; q++) {
            const int length = direction(q).length_squared();
            even[length] = omega * weight(q);
            odd[length] = 3 * omega * weight(q);
        }
    }
};

// Opposite directions share most of their equilibrium, and one division serves the whole cell.
template <class T> class Collision {
  public:
    template <class Read> LBM_SHARED explicit Collision(Read read) {
        // An axis at a time, so that a sum along x serves the density and both other axes.
        const auto across = [](T& flow, const T& back, const T& still, const T& forth) {
            flow += forth - back;
            return forth + back + still;
        };
        const auto row = [&](auto middle) {
            constexpr int q = decltype(middle)::value;
            if constexpr (Q == 19 && direction(q).length_squared() == 2)
                return T(read(middle));
            else
                return across(momentum.x, read(Index<q - 1>{}), read(middle), read(Index<q + 1>{}));
        };
        const auto plane = [&](auto layer) {
            constexpr int z = decltype(layer)::value;
            return across(momentum.y, row(Index<index_of(-1, z)>{}), row(Index<index_of(0, z)>{}),
                          row(Index<index_of(1, z)>{}));
        };
        T excess;
        if constexpr (D == 3)
            excess = across(momentum.z, plane(Index<2 - D>{}), plane(Index<0>{}),
                            plane(Index<D - 2>{}));
        else
            excess = plane(Index<0>{});
        curvature = Real(4.5) / (excess + Real(REST_DENSITY));
        isotropic = excess - curvature * (momentum.squared() * Real(1 / 3.));
    }

    template <class Read, class Write>
    LBM_SHARED void relax(const Rates& rates, Read read, Write write) const {
        unrolled<REST>([&](auto back) {
            constexpr int q = opposite(decltype(back)::value);
            constexpr int length = direction(q).length_squared();
            const T j = momentum.template along<q>();
            const T even =
                (j * j) * (curvature * rates.even[length]) + isotropic * rates.even[length];
            const T forth = read(Index<q>{}) * rates.kept + (even + j * rates.odd[length]);
            write(back, read(back) * rates.kept + (even - j * rates.odd[length]), forth);
        });
        const T rest = read(Index<REST>{}) * rates.kept + isotropic * rates.even[0];
        write(Index<REST>{}, rest, rest);
    }

  private:
    T curvature, isotropic;
    Vector<T> momentum;
};

#else

struct Rates {
    Real omega;
    explicit Rates(double omega) : omega(omega) {}
};

// The textbook's formulas, direction by direction.
template <class T> class Collision {
  public:
    template <class Read> LBM_SHARED explicit Collision(Read read) {
        Vector<T> momentum;
        unrolled<Q>([&](auto index) {
            const T f = read(index);
            excess += f;
            momentum.template add_along<decltype(index)::value>(f);
        });
        density = excess + Real(REST_DENSITY);
        velocity = {momentum.x / density, momentum.y / density, momentum.z / density};
    }

    template <class Read, class Write>
    LBM_SHARED void relax(const Rates& rates, Read read, Write write) const {
        const auto relaxed = [&](auto index) {
            constexpr int q = decltype(index)::value;
            constexpr Real w = weight(q);
            const T f = read(index), u = velocity.template along<q>();
            const T flow = Real(3) * u + Real(4.5) * u * u - Real(1.5) * velocity.squared();
            const T equilibrium = w * (excess + density * flow);
            return f + rates.omega * (equilibrium - f);
        };
        unrolled<REST + 1>([&](auto back) {
            write(back, relaxed(back), relaxed(Index<opposite(decltype(back)::value)>{}));
        });
    }

  private:
    T excess = empty_sum<T>(), density;
    Vector<T> velocity;
};

#endif

// What the first form takes: the sums, the cell's factors, two for each length, 11 for each pair,
// the pairs' momenta, and 3 for the rest. The textbook's form is held to the same work.
constexpr int CELL_OPERATIONS = Q == 9    ? 14 + 8 + 4 + 44 + 2 + 3
                                : Q == 19 ? 33 + 10 + 4 + 99 + 6 + 3
                                          : 49 + 10 + 6 + 143 + 10 + 3;

// Gives the lid's momentum to the populations about to bounce off it. The terms of one cell sum
// to zero, in the corners too, so the lid adds no mass.
template <int q, class T> LBM_SHARED T dragged(T f, bool under_lid) {
    constexpr Direction c = direction(q);
    constexpr Real push = 6 * weight(q) * REST_DENSITY * LID_SPEED * c.x;
    if constexpr (c.y > 0 && c.x != 0)
        if (__builtin_expect(under_lid, false)) return f - push;
    return f;
}

// Relaxes a cell in place: each slot that was read gets the opposite population.
template <class T, class Read, class Store>
LBM_SHARED void relax_in_place(const Collision<T>& collision, const Rates& rates, bool under_lid,
                               Read read, Store store) {
    collision.relax(rates, read, [&](auto back, const T& backward, const T& forward) {
        constexpr int q = opposite(decltype(back)::value);
        store(back, dragged<q>(forward, under_lid));
        if constexpr (q != REST) store(Index<q>{}, dragged<opposite(q)>(backward, under_lid));
    });
}
