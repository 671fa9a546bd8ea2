// lbm_cuda: the lid-driven cavity on the first visible NVIDIA GPU.
#include "../common/driver.h"
#include "../common/memory.h"
#include "device.h"
#include "kernel.cuh"
#include "power.h"

class GpuSolver {
  public:
    const Grid grid;
    const int batch = 4;

    GpuSolver(const Grid& grid, int block)
        : grid(grid), block(block), device(grid.length), host(allocate<Stored>(grid.length)) {}

    double steps_a_pass(int) const { return 1; }

    void reset(Start start, double omega) {
        fill(host.get(), 0, grid.length, start);
        copy(device.data, host.get(), cudaMemcpyHostToDevice);
        host_is_current = true;
        step = Step(device.data, grid, omega);
        graph.emplace(stream, [&] { launch_steps(GRAPH_STEPS); });
    }

    double advance(int steps) {
        host_is_current = false;
        return stream.seconds([&] {
            for (int left = steps; left >= GRAPH_STEPS; left -= GRAPH_STEPS) graph->launch();
            launch_steps(steps % GRAPH_STEPS);
        });
    }

    const Stored* populations() {
        if (!host_is_current) copy(host.get(), device.data, cudaMemcpyDeviceToHost);
        host_is_current = true;
        return host.get();
    }

    double idle_step_seconds() {
        const Graph idle(stream, [&] {
            for (int i = 0; i < GRAPH_STEPS; i++) launch(idle_step, dim3(1));
        });
        std::vector<double> seconds;
        for (int repeat = 0; repeat < 5; repeat++)
            seconds.push_back(stream.seconds([&] { idle.launch(); }));
        return median(seconds) / GRAPH_STEPS;
    }

  private:
    // A power of two, like the stretches that are timed.
    static constexpr int GRAPH_STEPS = 64;

    void copy(Stored* to, const Stored* from, cudaMemcpyKind kind) {
        CHECK(cudaMemcpyAsync(to, from, grid.bytes(), kind, stream.handle));
        CHECK(cudaStreamSynchronize(stream.handle));
    }

    void launch(void (*kernel)(Step), dim3 blocks) {
        cudaLaunchConfig_t config{};
        config.gridDim = blocks;
        config.blockDim = dim3(block);
        config.stream = stream.handle;
        CHECK(cudaLaunchKernelEx(&config, kernel, step));
    }

    void launch_steps(int steps) {
        for (int i = 0; i < steps; i++)
            launch(i % 2 ? take_step<true> : take_step<false>, blocks_for(grid, block));
    }

    const int block;
    Stream stream;
    const DeviceArray<Stored> device;
    const HostArray<Stored> host;
    bool host_is_current = false;
    Step step{device.data, grid, 1};
    std::optional<Graph> graph;
};

// In an unbroken stretch of its own: the timed ones have pauses between them, and polling could
// disturb them.
static void report_energy(GpuSolver& solver, Timing timing, double seconds) {
    char bus_address[32];
    CHECK(cudaDeviceGetPCIBusId(bus_address, sizeof bus_address, 0));
    const int steps = 2 * int(std::min(seconds / timing.step_seconds / 2, 1e8) + 1);
    const auto watts = PowerMeter(bus_address).watts_during([&] { solver.advance(steps); });
    if (!watts) return;
    print_metric("power", *watts);
    print_metric("energy", *watts * timing.step_seconds * timing.steps);
    print_metric("energy_per_update", *watts * timing.step_seconds / solver.grid.cells() * 1e9);
}

int main(int count, char** words) {
    const Arguments arguments(count, words,
                              {"size", "block", "mode", "reynolds", "seconds", "steps"});
    const Options options = read_options(arguments, D == 2 ? 4096 : 256, 0.5);
    const int block = arguments.whole("block", 128, 1, LARGEST_BLOCK);
    const Grid grid = gpu_grid(options.size);
    if (grid.bytes() > LARGEST_GRID_BYTES)
        fail(
            "size=%d: the grid needs %.1f GB, and the kernel can address %.1f GB. Lower size or "
            "precision.",
            grid.size, grid.bytes() / 1e9, LARGEST_GRID_BYTES / 1e9);
    require_memory(options.size);

    CHECK(cudaSetDevice(0));
    const double cache_bytes = level2_bytes();
    const Machine machine{measure_bandwidth(cache_bytes), cache_bytes};
    GpuSolver solver(grid, block);
    report_energy(solver, run(solver, options, machine), options.seconds);
}
