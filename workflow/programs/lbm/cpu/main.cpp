// lbm_cpu: the lid-driven cavity with vector instructions, OpenMP and temporal blocking.
#include "../common/driver.h"
#include "blocking.h"

// A blocking is timed on about so many cells for each thread, which no cache holds.
constexpr double TIMED_CELLS = 1.5e6;

class CpuSolver {
  public:
    const Grid grid;
    Blocking blocking;
    int batch;

    CpuSolver(const Grid& grid, int threads, Blocking blocking)
        : grid(grid),
          blocking(blocking),
          batch(blocking.depth),
          threads(threads),
          array(allocate<Stored>(grid.length)) {}

    double steps_a_pass(int steps) const {
        return steps ? double(steps) / ((steps + batch - 1) / batch) : batch;
    }

    void reset(Start start, double new_omega) {
        omega = new_omega;
        const size_t line = grid.length / grid.size;
#pragma omp parallel for num_threads(threads) schedule(static)
        for (int i = 0; i < grid.size; i++) fill(array.get(), i * line, (i + 1) * line, start);
    }

    double advance(int steps) {
        const Kernel kernel(grid, array.get(), omega);
        const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        {
            flush_subnormals();
            for (int left = steps; left > 0; left -= batch)
                pass(kernel, grid, {std::min(left, batch), blocking.columns, blocking.rows},
                     omp_get_thread_num(), omp_get_num_threads());
        }
        return omp_get_wtime() - start;
    }

    void measure_blocking(const Caches& caches) {
        const std::vector<Blocking> allowed = candidates(grid, threads, blocking);
        const Remembered remembered(grid, threads, caches);
        if (!remembered.read(allowed, blocking)) {
            reset(Start::rest, BENCHMARK_OMEGA);
            blocking = fastest(allowed, [&](Blocking each) { return trial_seconds(each); });
            remembered.write(blocking);
        }
        batch = blocking.depth;
    }

    const Stored* populations() const { return array.get(); }

    // The two barriers of a pass are a CPU's launches.
    double idle_step_seconds() const {
        std::vector<double> seconds;
#pragma omp parallel num_threads(threads)
        for (int repeat = 0; repeat < 15; repeat++) {
            const double start = omp_get_wtime();
#pragma omp barrier
            if (omp_get_thread_num() == 0) seconds.push_back(omp_get_wtime() - start);
        }
        return 2 * median(seconds) / batch;
    }

  private:
    // Of one step on a part of each slab.
    double trial_seconds(Blocking tried) {
        const Kernel kernel(grid, array.get(), omega);
        const int lines = std::max(32, int(TIMED_CELLS / grid.size / grid.size));
        const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        {
            flush_subnormals();
            pass(kernel, grid, tried, omp_get_thread_num(), omp_get_num_threads(), lines);
        }
        return (omp_get_wtime() - start) / tried.depth;
    }

    const int threads;
    const HostArray<Stored> array;
    double omega = 1;
};

int main(int count, char** words) {
    const Arguments arguments(
        count, words,
        {"size", "threads", "depth", "tile", "width", "mode", "reynolds", "seconds", "steps"});
    const Options options = read_options(arguments, D == 2 ? 2048 : 128, 0.1);
    require_memory(options.size);
    const int threads = arguments.whole("threads", omp_get_max_threads(), 1, 4096);
    const int busy_threads = std::max(1, std::min(threads, options.size / 4));
    const Caches caches = read_caches();
    const Grid grid = cpu_grid(options.size);
    const Blocking rule = by_caches(arguments, grid, busy_threads, caches);
    const bool is_left_to_us = !arguments.text("depth", nullptr) &&
                               !arguments.text("tile", nullptr) && !arguments.text("width", nullptr);

    const Machine machine{measure_bandwidth(caches, threads), caches.total};
    CpuSolver solver(grid, busy_threads, rule);
    if (D == 3 && is_left_to_us && grid.bytes() > 2 * caches.total) solver.measure_blocking(caches);
    run(solver, options, machine);
    const Blocking blocking = solver.blocking;
    print_metric("depth_used", blocking.depth);
    print_metric("tile_used", D == 2 ? blocking.columns * LANES : blocking.rows);
    if (D == 3) print_metric("width_used", blocking.columns * LANES);
    print_metric("tile_size", std::min<double>(busy_threads * tile_size(grid, blocking), grid.bytes()));
    print_metric("threads_used", busy_threads);
}
