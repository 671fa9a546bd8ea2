// How a grid is cut into tiles: as the user says, by the caches' sizes, or by a measurement.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "machine.h"
#include "schedule.h"

// A tile is sized for the level 2 cache. In 3D a small one holds too few rows, and then the level 3
// does better. These numbers serve where nothing is measured, and give the measurement its start.
constexpr double CACHE_SHARE = D == 2 ? 0.6 : 0.9, ROOMY_LEVEL2 = 1 << 20, LARGEST_TILE = 3.2e6;
constexpr int FEWEST_ROWS = 8, FEWEST_COLUMNS = 24;

inline int most_depth(const Grid& grid, int threads) {
    return std::max(2, grid.size / threads / 4 * 2);
}

inline Blocking by_caches(const Arguments& arguments, const Grid& grid, int threads,
                          const Caches& caches) {
    const int slab = grid.size / threads;
    const bool in_level2 = D == 2 || caches.level2 >= ROOMY_LEVEL2;
    const int usual_depth = D == 2 ? std::min(16, std::max(2, slab / 8 * 2)) : in_level2 ? 4 : 6;
    const int depth =
        std::min(arguments.whole("depth", usual_depth, 2, 64, 2), most_depth(grid, threads));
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

inline double tile_size(const Grid& grid, Blocking blocking) {
    const double area = double(std::min(blocking.columns, grid.columns)) *
                        std::min(blocking.rows, grid.layers());
    return area * (blocking.depth + 2) * COLUMN * sizeof(Stored);
}

// The rule's choice, and tiles from a level 2 cache's size to a share of the level 3.
inline std::vector<Blocking> candidates(const Grid& grid, int threads, Blocking first) {
    struct Tried {
        int depth, parts_of_a_row;
        double megabytes;
    };
    constexpr Tried TRIED[] = {{4, 1, 0.9}, {4, 1, 2}, {4, 1, 4},  {6, 1, 1.8}, {6, 1, 3.5}, {6, 1, 7},
                               {8, 1, 5},   {12, 1, 7}, {4, 2, 0.9}, {6, 2, 1.8}};
    std::vector<Blocking> found{first};
    const int row = std::max(first.columns, std::min(grid.columns, 2 * FEWEST_COLUMNS));
    for (const auto [depth, parts, megabytes] : TRIED) {
        Blocking each{depth, (row + parts - 1) / parts, 1};
        each.rows = std::max(3, int(megabytes * 1e6 / tile_size(grid, each)));
        if (depth <= most_depth(grid, threads) && !std::count(found.begin(), found.end(), each))
            found.push_back(each);
    }
    return found;
}

// Halves the field until one is left, so that most of the time goes to the close ones. `seconds`
// times one step. A neighbour on the machine only ever slows a trial, so each keeps its best.
template <class Seconds> Blocking fastest(const std::vector<Blocking>& all, Seconds seconds) {
    std::vector<std::pair<double, Blocking>> field;
    for (const Blocking each : all) field.emplace_back(INFINITY, each);
    for (; field.size() > 1; field.resize(field.size() / 2 + field.size() % 2)) {
        for (auto& [best, blocking] : field) best = std::min(best, seconds(blocking));
        std::sort(field.begin(), field.end(), [](auto& a, auto& b) { return a.first < b.first; });
    }
    return field[0].second;
}

// A file of lines "KEY: depth columns rows", in the user's cache folder.
class Remembered {
  public:
    Remembered(const Grid& grid, int threads, const Caches& caches) {
        const char *cache = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
        folder = cache && *cache ? cache : home ? std::string(home) + "/.cache" : "";
        // A cluster's nodes share a home folder, so the processor is a part of the key.
        key = processor_name();
        for (const double each : {caches.total, caches.level2, 1. * Q, 1. * LBM_BITS, 1. * LBM_CSE,
                                  1. * LANES, 1. * grid.size, 1. * threads})
            key += " " + std::to_string((long long)each);
        key += ":";
    }

    // Only one of `allowed` counts, as the file may be damaged or from another release.
    bool read(const std::vector<Blocking>& allowed, Blocking& blocking) const {
        FILE* file = folder.empty() ? nullptr : std::fopen(path().c_str(), "r");
        if (!file) return false;
        bool found = false;
        for (char line[512]; !found && std::fgets(line, sizeof line, file);)
            found = !std::strncmp(line, key.c_str(), key.size()) &&
                    std::sscanf(line + key.size(), "%9d %9d %9d", &blocking.depth,
                                &blocking.columns, &blocking.rows) == 3 &&
                    std::count(allowed.begin(), allowed.end(), blocking);
        std::fclose(file);
        return found;
    }

    // Where it cannot be written, the next run measures again.
    void write(Blocking blocking) const {
        if (folder.empty()) return;
        mkdir(folder.c_str(), 0700);
        mkdir((folder + "/perfloom").c_str(), 0700);
        if (FILE* file = std::fopen(path().c_str(), "a")) {
            std::fprintf(file, "%s %d %d %d\n", key.c_str(), blocking.depth, blocking.columns,
                         blocking.rows);
            std::fclose(file);
        }
    }

  private:
    std::string path() const { return folder + "/perfloom/lbm-blocking"; }

    std::string folder, key;
};
