/* Measures the most that some cores can move and compute.
 *
 *     ceilings THREADS
 *
 * Bytes are counted as the code reads and writes them, as STREAM does. A store to a line that was
 * not read makes the processor fetch it too, so `memory` is below `memory_in_place`.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { STREAMS = 8, BLOCK = 64 * STREAMS, LEVELS = 3, TRIES = 5, MOST_THREADS = CPU_SETSIZE };
enum { MEMORY_ROUNDS = 4 };
#define SHORTEST_TRY 0.01

typedef double Loop(void *data, size_t count);
typedef struct {
    Loop *triad, *update, *read, *in_single, *in_double;
} Loops;
static volatile double opaque_half = 0.5;

/* The width is chosen at run time, as the machine that builds need not be the one that runs. */
#ifdef __x86_64__
#define NAME(loop) loop##_avx512
#define TARGET __attribute__((target("avx512f,fma")))
#define WIDTH 64
#define CHAINS 24
#include "loops.h"
#define NAME(loop) loop##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define WIDTH 32
#define CHAINS 12
#include "loops.h"
#endif
#define NAME(loop) loop##_plain
#define TARGET
#define WIDTH 16
#ifdef __aarch64__
#define CHAINS 24
#else
#define CHAINS 12
#endif
#include "loops.h"

static Loops widest(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return loops_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return loops_avx2;
#endif
    return loops_plain;
}

static int threads, cpus[MOST_THREADS];
/* By level, the bytes of all the caches that the threads use. */
static double cache[LEVELS + 1];
static double memory_bytes;
static pthread_barrier_t barrier;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int read_line(char *text, int size, const char *format, int cpu, int index) {
    char path[128];
    snprintf(path, sizeof path, format, cpu, index);
    FILE *file = fopen(path, "r");
    const int found = file && fgets(text, size, file);
    if (file) fclose(file);
    return found;
}
#define CPU_FILE(name) "/sys/devices/system/cpu/cpu%d/" name
#define CACHE_FILE(text, name) read_line(text, sizeof text, CPU_FILE("cache/index%d/" name), cpu, index)

/* Whole cores come before the second threads of any, and are taken evenly from all there are. */
static void choose_cpus(int wanted) {
    static int order[MOST_THREADS];
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int count = 0, cores = 0;
    for (int second = 0; second < 2; second++, cores = cores ? cores : count)
        for (int cpu = 0; cpu < MOST_THREADS; cpu++) {
            char text[256];
            if (!CPU_ISSET(cpu, &allowed)) continue;
            const int known = read_line(text, 256, CPU_FILE("topology/thread_siblings_list"), cpu, 0);
            if ((known && atoi(text) != cpu) == second) order[count++] = cpu;
        }
    threads = wanted < count ? wanted : count;
    for (int i = 0; i < threads; i++) cpus[i] = order[threads < cores ? i * cores / threads : i];
}

static void read_caches(void) {
    static char seen[LEVELS + 1][MOST_THREADS];
    char size[64], level[64], type[64], sharers[64];
    for (int i = 0; i < threads; i++)
        for (int index = 0, cpu = cpus[i]; CACHE_FILE(size, "size") && CACHE_FILE(level, "level") &&
                                           CACHE_FILE(type, "type") &&
                                           CACHE_FILE(sharers, "shared_cpu_list");
             index++)
            if (type[0] != 'I' && atoi(level) <= LEVELS &&
                !seen[atoi(level)][atoi(sharers) % MOST_THREADS]++)
                cache[atoi(level)] += atof(size) * 1024;
}

/* All threads call it together. It is the best of a few tries, in thousand millions a second. */
static double rate(Loop *loop, void *data, size_t count, int is_first) {
    static double began, seconds;
    double best = 0;
    for (int tries = 0, repeats = 1; tries < TRIES;) {
        double work = 0;
        pthread_barrier_wait(&barrier);
        if (is_first) began = now();
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < repeats; i++) {
            work += loop(data, count);
            __asm__ volatile("" ::: "memory");
        }
        pthread_barrier_wait(&barrier);
        if (is_first) seconds = now() - began;
        pthread_barrier_wait(&barrier);
        if (seconds < SHORTEST_TRY) {
            repeats *= 2;
            continue;
        }
        if (work * threads / seconds / 1e9 > best) best = work * threads / seconds / 1e9;
        tries++;
    }
    return best;
}

static double larger(double a, double b) { return a > b ? a : b; }

/* An odd number of lines in each stream keeps the streams out of each other's cache sets. */
static size_t blocks_in(double bytes) { return (size_t)(bytes / threads / BLOCK) | 1; }

static void *measure(void *argument) {
    const int *cpu = argument, first = cpu == cpus;
    const Loops loops = widest();
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(*cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    size_t count = blocks_in(memory_bytes);
    void *data;
    if (posix_memalign(&data, 2 << 20, count * BLOCK)) {
        fputs("ceilings: out of memory\n", stderr);
        exit(1);
    }
    madvise(data, count * BLOCK, MADV_HUGEPAGE);
    memset(data, 0, count * BLOCK);
#define RATE(loop) rate(loops.loop, data, count, first)
#define SHOW(...) (first ? printf(__VA_ARGS__) : 0)
    /* Other machines on the same host share the memory, so it gets more tries, spread out. */
    double triad = 0, update = 0, read = 0;
    for (int round = 0; round < MEMORY_ROUNDS; round++) {
        triad = larger(triad, RATE(triad));
        update = larger(update, RATE(update));
        read = larger(read, RATE(read));
    }
    SHOW("memory: %g\nmemory_in_place: %g\n", triad, larger(triad, larger(update, read)));
    for (int level = 1; level <= LEVELS; level++) {
        /* Well beyond the level before, as others may hold much of a large shared cache. */
        const double half = cache[level] / 2, beyond = 4 * cache[level - 1];
        if (half <= cache[level - 1] || half > memory_bytes) continue;
        count = blocks_in(beyond && beyond < half ? beyond : half);
        const double triad = RATE(triad), update = RATE(update), read = RATE(read);
        SHOW("level%d: %g\nlevel%d_size: %.0f\n", level, larger(triad, larger(update, read)), level,
             cache[level]);
    }
    count = 100000;
    const double in_single = RATE(in_single), in_double = RATE(in_double);
    SHOW("single: %g\ndouble: %g\n", in_single, in_double);
    free(data);
    return NULL;
}

int main(int argc, char **argv) {
    static pthread_t started[MOST_THREADS];
    if (argc != 2 || atoi(argv[1]) < 1) {
        fputs("usage: ceilings THREADS\n", stderr);
        return 2;
    }
    choose_cpus(atoi(argv[1]));
    read_caches();
    const double room = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8;
    memory_bytes = larger(8 * (cache[2] + cache[3]), 64e6);
    if (memory_bytes > room) memory_bytes = room;
    pthread_barrier_init(&barrier, NULL, threads);
    for (int i = 0; i < threads; i++)
        if (pthread_create(&started[i], NULL, measure, &cpus[i])) {
            fputs("ceilings: cannot start a thread\n", stderr);
            return 1;
        }
    for (int i = 0; i < threads; i++) pthread_join(started[i], NULL);
    return 0;
}
