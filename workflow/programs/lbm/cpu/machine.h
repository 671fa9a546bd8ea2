// The processor's name and caches, and its memory bandwidth as measured now.
#pragma once

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "../common/memory.h"
#include "simd.h"

struct Caches {
    double total = 0;   // of all levels and cores
    double each = 0;    // one processor's share of that
    double level2 = 0;  // and of the level 2
};

inline bool read_cache_file(int cpu, int index, const char* name, char (&text)[256]) {
    char path[128];
    std::snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cache/index%d/%s", cpu, index,
                  name);
    FILE* file = std::fopen(path, "r");
    if (!file) return false;
    const bool read = std::fgets(text, sizeof text, file);
    std::fclose(file);
    return read;
}

inline Caches read_caches() {
    Caches caches;
    const int cpus = sysconf(_SC_NPROCESSORS_CONF);
    char size[256], sharers[256], level[256];
    for (int cpu = 0; cpu < cpus; cpu++)
        for (int index = 0; read_cache_file(cpu, index, "size", size) &&
                            read_cache_file(cpu, index, "level", level) &&
                            read_cache_file(cpu, index, "shared_cpu_list", sharers);
             index++) {
            if (std::atoi(sharers) != cpu) continue;  // a shared cache counts once
            const double bytes = std::atof(size) * 1024;
            caches.total += bytes;
            caches.each += bytes / cpus;
            if (std::atoi(level) == 2) caches.level2 += bytes / cpus;
        }
    // Many boards do not describe their caches.
    return caches.level2 ? caches : Caches{2 << 20, 512 << 10, 256 << 10};
}

// ARM's kernels give a part number in place of a name.
inline std::string processor_name() {
    std::string name;
    if (FILE* file = std::fopen("/proc/cpuinfo", "r")) {
        for (char line[256]; name.empty() && std::fgets(line, sizeof line, file);)
            if (!std::strncmp(line, "model name", 10) || !std::strncmp(line, "CPU part", 8))
                name = std::strchr(line, ':') + 2;
        std::fclose(file);
    }
    return name.substr(0, name.find('\n'));
}

// Reads and rewrites an array in place, as the solver does. A copy would also fetch the lines that
// it overwrites, and so understate the limit. One stream alone does not fill a core's queues.
inline double measure_bandwidth(const Caches& caches, int threads) {
    constexpr size_t STREAMS = 8;
    const double wanted = std::min(std::max(4 * caches.total, 64e6), 4e9);
    const size_t stream = size_t(wanted / sizeof(Lanes) / STREAMS / threads) | 1;
    const auto array = allocate<Real>(stream * STREAMS * threads * LANES);
    double fastest = INFINITY;
    for (int repeat = 0; repeat < 4; repeat++) {
        const double start = omp_get_wtime();
#pragma omp parallel for num_threads(threads) schedule(static)
        for (int part = 0; part < threads; part++) {
            Lanes* mine = reinterpret_cast<Lanes*>(array.get()) + part * stream * STREAMS;
            if (repeat == 0)
                std::memset(mine, 0, stream * STREAMS * sizeof(Lanes));
            else
                for (size_t i = 0; i < stream; i++)
                    for (size_t s = 0; s < STREAMS; s++) mine[s * stream + i] += Real(1);
        }
        if (repeat > 0) fastest = std::min(fastest, omp_get_wtime() - start);
    }
    return 2.0 * stream * STREAMS * threads * sizeof(Lanes) / fastest;
}
