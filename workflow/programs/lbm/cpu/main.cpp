// lbm_cpu: the lid-driven cavity with vector instructions, OpenMP and temporal blocking.
#include "../common/driver.h"
#include "machine.h"
#include "schedule.h"

// A tile is sized for the level 2 cache. In 3D a small one holds too few rows, and then the level 3
// does better. config/examples/lbm-3d.yaml is the search behind these numbers.
constexpr double CACHE_SHARE = D == 2 ? 0.6 : 0.9, ROOMY_LEVEL2 = 1 << 20, LARGEST_TILE = 3.2e6;
constexpr int FEWEST_ROWS = 8, FEWEST_COLUMNS = 24;

static Blocking choose_blocking(const Arguments& arguments, const Grid& grid, int threads,
                                const Caches& caches) {
    const int slab = grid.size / threads;
    const bool in_level2 = D == 2 || caches.level2 >= ROOMY_LEVEL2;
    const int usual_depth = D == 2 ? std::min(16, std::max(2, slab / 8 * 2)) : in_level2 ? 4 : 6;
    const int depth =
        std::max(2, std::min(arguments.whole("depth", usual_depth, 2, 64, 2), slab / 4 * 2));
    // A wavefront holds about depth + 2 lines of a tile.
    const auto columns_in = [&](double bytes) {
        return int(CACHE_SHARE * bytes / (depth + 2) / (COLUMN * sizeof(Stored)));
    };
    const auto columns = [&](const char* name, int usual) {
        return (arguments.whole(name, usual * LANES, 1, 1 << 20) + LANES - 1) / LANES;
    };
    const int room = columns_in(in_level2 ? caches.level2 : std::min(caches.each, LARGEST_TILE));
    if (D == 2) return {depth, columns("tile", std::max(4, room)), 1};
    // Whole rows have no edge to fetch twice, so they are cut only if no cache holds a few.
    const int longest = std::max(FEWEST_COLUMNS, columns_in(caches.each) / FEWEST_ROWS);
    const int width = columns("width", std::min(longest, grid.columns));
    const int usual_rows = std::max(FEWEST_ROWS, room / std::min(width, grid.columns));
    return {depth, width, arguments.whole("tile", usual_rows, 1, 1 << 20)};
}

static double tile_size(const Grid& grid, Blocking blocking) {
    const double area = double(std::min(blocking.columns, grid.columns)) *
                        std::min(blocking.rows, grid.layers());
    return area * (blocking.depth + 2) * COLUMN * sizeof(Stored);
}

class CpuSolver {
  public:
    const Grid grid;
    const int batch;

    CpuSolver(const Grid& grid, int threads, Blocking blocking)
        : grid(grid),
          batch(blocking.depth),
          threads(threads),
          blocking(blocking),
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
    const int threads;
    const Blocking blocking;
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
    const Blocking blocking = choose_blocking(arguments, grid, busy_threads, caches);

    const Machine machine{measure_bandwidth(caches, threads), caches.total};
    CpuSolver solver(grid, busy_threads, blocking);
    run(solver, options, machine);
    print_metric("tile_size", std::min<double>(busy_threads * tile_size(grid, blocking), grid.bytes()));
    print_metric("threads_used", busy_threads);
}
