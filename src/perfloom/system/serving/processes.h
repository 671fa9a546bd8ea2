/* What /proc tells of a server: its processes, their CPU time and memory, and its port. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

struct process {
    pid_t id, parent;
    char name[64], state;
    /* The CPU seconds of the children that it has waited for. */
    double reaped;
};

static struct process *family;
static size_t members;

static const struct process *member(pid_t id) {
    for (size_t at = 0; at < members; at++)
        if (family[at].id == id) return family + at;
    return NULL;
}

static int read_process(pid_t id, struct process *found) {
    char path[64], line[1024];
    unsigned long long user, system;
    snprintf(path, sizeof path, "/proc/%d/stat", id);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    line[fread(line, 1, sizeof line - 1, file)] = 0;
    fclose(file);
    /* The name, in brackets, may hold anything. */
    char *name = strchr(line, '('), *rest = strrchr(line, ')');
    if (!rest || sscanf(rest, ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu %llu",
                        &found->state, &found->parent, &user, &system) != 4)
        return 0;
    snprintf(found->name, sizeof found->name, "%.*s", (int)(rest - name - 1), name + 1);
    found->id = id;
    found->reaped = (double)(user + system) / sysconf(_SC_CLK_TCK);
    return 1;
}

/* Fills `family` with this process and all below it, each after its parent. */
static void find_family(pid_t top) {
    static size_t room;
    size_t count = 0;
    DIR *all = opendir("/proc");
    if (!all) fail("/proc");
    for (struct dirent *entry; (entry = readdir(all));) {
        if (count == room && !(family = realloc(family, (room += 1024) * sizeof *family)))
            fail("realloc");
        if (atoi(entry->d_name) > 0) count += read_process(atoi(entry->d_name), family + count);
    }
    closedir(all);
    members = 0;
    for (size_t parent = 0; parent <= members; parent++)
        for (size_t at = members; at < count; at++)
            if (parent ? family[at].parent == family[parent - 1].id : family[at].id == top) {
                struct process other = family[members];
                family[members++] = family[at];
                family[at] = other;
            }
}

/* The first number on a line of its status, or 0. */
static unsigned long long status_of(pid_t id, const char *key, int base) {
    char path[64], line[256];
    unsigned long long value = 0;
    snprintf(path, sizeof path, "/proc/%d/status", id);
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, key, strlen(key))) value = strtoull(line + strlen(key), NULL, base);
    if (file) fclose(file);
    return value;
}

/* Of all its threads, and of the processes that have ended. */
static double family_seconds(void) {
    double total = 0;
    for (size_t at = 0; at < members; at++) {
        clockid_t clock;
        struct timespec used;
        total += family[at].reaped;
        if (!clock_getcpuclockid(family[at].id, &clock) && !clock_gettime(clock, &used))
            total += used.tv_sec + used.tv_nsec * 1e-9;
    }
    return total;
}

static unsigned long long largest_memory(void) {
    unsigned long long most = 0, each;
    for (size_t at = 0; at < members; at++)
        if ((each = status_of(family[at].id, "VmHWM:", 10) * 1024) > most) most = each;
    return most;
}

/* The time of a child goes to no parent that ignores SIGCHLD. Only a counter keeps it. */
static int forgets_children(void) {
    for (size_t at = 0; at < members; at++)
        if (status_of(family[at].id, "SigIgn:", 16) >> (SIGCHLD - 1) & 1) return 1;
    return 0;
}

static int counters[512];
static size_t counting;

/* One for each thread, which its children inherit. Returns whether the system allows that. */
static int start_counters(void) {
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .size = sizeof clock,
                                    .config = PERF_COUNT_SW_TASK_CLOCK, .inherit = 1,
                                    .exclude_kernel = 1};
    int works = 1;
    for (size_t at = 0; at < members; at++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task", family[at].id);
        DIR *threads = opendir(path);
        for (struct dirent *entry; works && threads && (entry = readdir(threads));) {
            if (atoi(entry->d_name) <= 0) continue;
            int counter = syscall(SYS_perf_event_open, &clock, atoi(entry->d_name), -1, -1,
                                  PERF_FLAG_FD_CLOEXEC);
            if (counter >= 0) counters[counting++] = counter;
            works = (counter >= 0 || errno == ESRCH) && counting < sizeof counters / sizeof(int);
        }
        if (threads) closedir(threads);
    }
    return works;
}

static double counted_seconds(void) {
    unsigned long long total = 0, each;
    for (size_t at = 0; at < counting; at++)
        if (read(counters[at], &each, sizeof each) == sizeof each) total += each;
    return total * 1e-9;
}

/* Looks it up, as a connection of ours would be one more client to the server. */
static int is_listened_on(unsigned port) {
    const char *tables[] = {"/proc/net/tcp", "/proc/net/tcp6", "/proc/net/udp", "/proc/net/udp6"};
    int found = 0;
    for (int at = 0; at < 4 && !found; at++) {
        char line[512];
        unsigned own, state;
        FILE *file = fopen(tables[at], "re");
        while (file && !found && fgets(line, sizeof line, file)) {
            if (sscanf(line, "%*d: %*[0-9A-F]:%X %*s %X", &own, &state) != 2) continue;
            /* TCP's listening sockets come first, before thousands that a load has closed. */
            if (at < 2 && state != 0x0A) break;
            found = own == port;
        }
        if (file) fclose(file);
    }
    return found;
}
