/* Runs one rank: pins it, times it, and records where it ran.
 *
 *     perfloom-rank COMMAND...
 *
 * Pinning here, and not with a launcher's options, makes it the same under every launcher.
 * PERFLOOM_PIN is `cores` or `threads`, and each of a node's PERFLOOM_NODE_RANKS ranks gets
 * PERFLOOM_THREADS of them. The command finds the stem for its own files in PERFLOOM_RANK_FILE.
 */
#include "wrap.h"

#include <sched.h>

/* Slurm's come last: a rank of another launcher inherits them from the job. */
static const char *RANK[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK",     "PALS_RANKID", "ALPS_APP_PE",
                             "PMIX_RANK",            "SLURM_PROCID", NULL};
static const char *LOCAL_RANK[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                   "PALS_LOCAL_RANKID", "SLURM_LOCALID", NULL};

static int first_set(const char **variables) {
    for (; *variables; variables++)
        if (getenv(*variables)) return atoi(getenv(*variables));
    return -1;
}

static long cpu_file(int cpu, const char *name, long otherwise) {
    const char *root = getenv("PERFLOOM_SYSFS");
    char path[4096];
    snprintf(path, sizeof path, "%s/devices/system/cpu/cpu%d/%s", root ? root : "/sys", cpu, name);
    long value = otherwise;
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%ld", &value) != 1) value = otherwise;
    if (file) fclose(file);
    return value;
}

/* Lists the allowed CPUs core by core: each core's first hardware thread, or all of them. */
static int list_places(const cpu_set_t *allowed, int whole_cores, int *places) {
    static long core[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (!CPU_ISSET(cpu, allowed)) core[cpu] = -1;
        else core[cpu] = cpu_file(cpu, "topology/thread_siblings_list", cpu);
    int count = 0;
    for (int first = 0; first < CPU_SETSIZE; first++) {
        long wanted = core[first];
        for (int cpu = first; wanted >= 0 && cpu < CPU_SETSIZE; cpu++)
            if (core[cpu] == wanted) {
                if (cpu == first || !whole_cores) places[count++] = cpu;
                core[cpu] = -1;
            }
    }
    return count;
}

static void pin(cpu_set_t *allowed, int whole_cores) {
    int ranks = atoi(required("PERFLOOM_NODE_RANKS")), threads = atoi(required("PERFLOOM_THREADS"));
    int local = ranks == 1 ? 0 : first_set(LOCAL_RANK);
    static int places[CPU_SETSIZE];
    int count = list_places(allowed, whole_cores, places);
    int is_own_share = count == threads && CPU_COUNT(allowed) < ranks * threads;
    if (is_own_share) local = 0; /* The launcher has bound the rank, but not its threads. */
    else if (local < 0 || local >= ranks || count < ranks * threads) return;

    cpu_set_t own;
    CPU_ZERO(&own);
    for (int i = 0; i < threads; i++) CPU_SET(places[local * threads + i], &own);
    if (sched_setaffinity(0, sizeof own, &own) != 0) return;
    *allowed = own;
    setenv("OMP_PLACES", "threads", 1);
    setenv("OMP_PROC_BIND", "close", 1);
}

static void prepend(const char *variable, const char *first) {
    const char *rest = getenv(variable);
    char *value;
    if (asprintf(&value, "%s%s%s", first, rest && *rest ? ":" : "", rest ? rest : "") < 0)
        fail(variable);
    setenv(variable, value, 1);
}

/* Preloads world.c if it is among the tools. By name, as LD_PRELOAD cannot hold a space. */
static void watch_world(void) {
    const char *tools = required("PERFLOOM_TOOLS");
    char path[4200];
    snprintf(path, sizeof path, "%s/perfloom-world.so", tools);
    if (access(path, R_OK) != 0) return;
    prepend("LD_LIBRARY_PATH", tools);
    prepend("LD_PRELOAD", "perfloom-world.so");
    /* AddressSanitizer would refuse to be the second library. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    const char *unit = getenv("PERFLOOM_PIN");
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && unit)
        pin(&allowed, strcmp(unit, "cores") == 0);

    char stem[4096], path[4200];
    snprintf(stem, sizeof stem, "%s/%s-%d", required("PERFLOOM_OUT"), host_name(), (int)getpid());
    snprintf(path, sizeof path, "%s.rank", stem);
    setenv("PERFLOOM_RANK_FILE", stem, 1);
    watch_world();

    struct rusage usage;
    double start = now();
    pid_t child = fork_child();
    if (child == 0) become(argv + 1);
    int status = wait_for(child, &usage);
    double end = now();

    FILE *out = fopen(path, "w");
    if (!out) fail(path);
    fprintf(out, "rank %d\nhost %s\nstart %.9f\nend %.9f\ncpu_time %.6f\nmax_rss %lld\ncpus",
            first_set(RANK), host_name(), start, end,
            usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
                (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6,
            usage.ru_maxrss * 1024LL);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) fprintf(out, " %d", cpu);
    fprintf(out, "\nkilohertz %ld\n", cpu_file(sched_getcpu(), "cpufreq/scaling_cur_freq", 0));
    if (fclose(out) != 0) fail(path);
    return end_like(status);
}
