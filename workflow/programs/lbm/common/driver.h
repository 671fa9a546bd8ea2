// One run, the same on a CPU and a GPU: check, then time or validate, then print the metrics.
//
// A Solver has:
//   grid                     its layout
//   batch                    the steps that it does at a go, and so the steps that are checked
//   steps_a_pass(steps)      of so many steps, how many share a pass over memory on average
//   reset(start, omega)      a new flow
//   advance(steps)           an even number of steps; returns the seconds that they took
//   populations()            the array, readable by the host
//   idle_step_seconds()      what a step costs with no cells to update
#pragma once

#include "flow.h"

struct Machine {
    double bandwidth;  // measured, in bytes read and written a second
    double cache_bytes;
};

// Speed does not depend on the viscosity, and this one is stable at every size.
constexpr double BENCHMARK_OMEGA = 1.25;

struct Timing {
    double steps = 0, step_seconds = 0;
};

inline void print_metric(const char* name, double value) { std::printf("%s: %.6g\n", name, value); }

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The median of about twenty stretches, so that one interruption does not count.
template <class Solver> Timing benchmark(Solver& solver, const Options& options) {
    if (options.steps)
        return {double(options.steps), solver.advance(options.steps) / options.steps};
    Timing timing;
    std::vector<double> step_seconds;
    int steps = solver.batch;
    for (double spent = 0; spent < options.seconds || step_seconds.empty();) {
        const double seconds = solver.advance(steps);
        timing.steps += steps;
        spent += seconds;
        if (seconds < options.seconds / 30 && steps < 1 << 28 && step_seconds.empty())
            steps *= 2;
        else
            step_seconds.push_back(seconds / steps);
    }
    timing.step_seconds = median(step_seconds);
    return timing;
}

// A flow is steady once no velocity changes by more than STILL lid speeds while the lid crosses the
// cavity. Rounding can keep it from getting that still, so a change under NOISE that has not set a
// new low for PATIENCE crossings also counts.
constexpr double STILL = 1e-5, NOISE = LBM_BITS == 16 ? 1e-2 : 1e-4;
constexpr int PATIENCE = 20;
constexpr int MOST_CROSSINGS = 1000;

template <class Solver> Timing validate(Solver& solver, const Options& options) {
    const Grid& grid = solver.grid;
    const int crossing = 2 * int(std::lround(grid.size / LID_SPEED / 2));
    Flow flow = read_flow(grid, solver.populations());
    std::vector<double> step_seconds;
    double lowest = INFINITY;
    for (int stalled = 0; lowest > STILL && stalled < PATIENCE;) {
        if (step_seconds.size() == MOST_CROSSINGS)
            fail(
                "No steady state at reynolds=%g after %d crossings of the lid. Lower reynolds, or "
                "raise size or precision.",
                options.reynolds, MOST_CROSSINGS);
        step_seconds.push_back(solver.advance(crossing) / crossing);
        const Flow before = std::exchange(flow, read_flow(grid, solver.populations()));
        const double change = largest_change(before, flow);
        stalled = change < lowest || change > NOISE ? 0 : stalled + 1;
        lowest = std::min(lowest, change);
        if (change > 10)
            fail(
                "The flow diverged: size=%d is too coarse for reynolds=%g. Raise size or lower "
                "reynolds.",
                grid.size, options.reynolds);
    }
    const Centrelines ours = centrelines(flow),
                      published = D == 2 ? ghia(options.reynolds) : Centrelines{};
    write_flow("flow.json", flow, options.reynolds, published);
    if (!published.u.empty()) {
        const double u = largest_distance(ours.u, published.u),
                     v = largest_distance(ours.v, published.v);
        print_metric("ghia_error", std::max(u, v));
        print_metric("ghia_error_u", u);
        print_metric("ghia_error_v", v);
    }
    return {double(crossing) * step_seconds.size(), median(step_seconds)};
}

template <class Solver> Timing run(Solver& solver, const Options& options, Machine machine) {
    const Grid& grid = solver.grid;

    // The checked steps are also the warm-up.
    solver.reset(Start::noise, BENCHMARK_OMEGA);
    double mass = mean_excess_density(grid, solver.populations());
    const int checked = std::max(solver.batch, 4);
    solver.advance(checked);
    const double error =
        check_against_reference(grid, solver.populations(), checked, BENCHMARK_OMEGA);

    if (options.validate) {
        const double viscosity = LID_SPEED * grid.size / options.reynolds;
        solver.reset(Start::rest, 1 / (3 * viscosity + 0.5));
        mass = 0;
    }
    const Timing timing = options.validate ? validate(solver, options) : benchmark(solver, options);
    const double drift =
        check_mass(mass, mean_excess_density(grid, solver.populations()), timing.steps);

    const double updates_a_second = grid.cells() / timing.step_seconds;
    // Up to twice the cache's size, much of a grid is still served from it.
    const bool in_cache = grid.bytes() < 2 * machine.cache_bytes;
    const bool launch_bound = solver.idle_step_seconds() > timing.step_seconds / 2;
    print_metric("mlups", updates_a_second / 1e6);
    print_metric("step_time", timing.step_seconds);
    print_metric("bandwidth", machine.bandwidth / 1e9);
    if (!in_cache && !launch_bound)
        print_metric("roofline_share",
                     updates_a_second * 2 * Q * sizeof(Stored) / machine.bandwidth);
    print_metric("step_operations", grid.cells() * CELL_OPERATIONS);
    print_metric("step_bytes", grid.cells() * 2 * Q * sizeof(Stored));
    print_metric("steps_a_pass", solver.steps_a_pass(options.validate ? 0 : options.steps));
    print_metric("grid_bytes", grid.bytes());
    print_metric("in_cache", in_cache);
    print_metric("launch_bound", launch_bound);
    print_metric("reference_error", error);
    print_metric("mass_drift", drift);
    return timing;
}
