// lbm_cpu: the lid-driven cavity with vector instructions, OpenMP and temporal blocking.
#include "../common/driver.h"
#include "machine.h"
#include "schedule.h"

// A wavefront holds about depth + 2 lines of a tile, and should leave room in the level 2 cache.
static Blocking choose_blocking(const Arguments& arguments, const Grid& grid, int threads,
                                const Caches& caches) {
    const int slab = grid.size / threads;
    const int usual_depth = D == 2 ? std::min(16, std::max(2, slab / 8 * 2)) : 4;
    const int depth = std::min(arguments.whole("depth", usual_depth, 2, 64, 2), slab / 4 * 2);
    const double unit_bytes = double(D == 2 ? COLUMN : grid.y_stride) * sizeof(Stored);
    const int usual_tile = std::max(4, int(0.6 * caches.level2 / (depth + 2) / unit_bytes));
    const int cells_a_unit = D == 2 ? LANES : 1;
    const int tile = arguments.whole("tile", usual_tile * cells_a_unit, 1, 1 << 20);
    return {std::max(depth, 2), (tile + cells_a_unit - 1) / cells_a_unit};
}

class CpuSolver {
  public:
    const Grid grid;
    const int batch;

    CpuSolver(const Grid& grid, int threads, Blocking blocking)
        : grid(grid),
          batch(blocking.depth),
          threads(threads),
          tile(blocking.tile),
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
                pass(kernel, grid, {std::min(left, batch), tile}, omp_get_thread_num(),
                     omp_get_num_threads());
        }
        return omp_get_wtime() - start;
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
    const int threads, tile;
    const HostArray<Stored> array;
    double omega = 1;
};

int main(int count, char** words) {
    const Arguments arguments(
        count, words, {"size", "threads", "depth", "tile", "mode", "reynolds", "seconds", "steps"});
    const Options options = read_options(arguments, D == 2 ? 2048 : 128, 0.1);
    require_memory(options.size);
    const int threads = arguments.whole("threads", omp_get_max_threads(), 1, 4096);
    const int busy_threads = std::max(1, std::min(threads, options.size / 4));
    const Caches caches = read_caches();
    const Grid grid = cpu_grid(options.size);
    const Blocking blocking = choose_blocking(arguments, grid, busy_threads, caches);

    const Machine machine{measure_bandwidth(caches, threads), caches.total};
    CpuSolver solver(grid, busy_threads, blocking);
    run(solver, options, machine);
}
