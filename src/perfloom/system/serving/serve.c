/* serve REPORT HOME SECONDS SERVE READY STOP LOAD
 *
 * Starts a server on a free $PORT, waits until it is ready, runs the load, and stops the server.
 * The last four are shell commands, of which READY and STOP may be empty. All of it may take
 * SECONDS. HOME is the private folder that the working folder lies in.
 *
 * REPORT gets "start end cpu max_rss status": the load's times and status, and the server's CPU time
 * during the load and its peak memory. A line "# WARNING" may follow. If the server fails, there is
 * no report, and its last output is printed. With $PERFLOOM_TRAINING set, the server is asked for its
 * profile after the load.
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Below the ports that Linux gives to clients, and all of one length. */
#define FIRST_PORT 20000
#define PORTS 12000
#define NOBODY 65534
#define SHOWN_BYTES 800
#define MOST_LOG (64 << 20)
/* Seconds: for a start-up that goes on after it listens, and for a server to stop its own workers. */
#define SETTLING 1
#define GRACE 2
/* What `$PROGRAM` is called while it times a program. It passes signals on. */
#define TIMER "perfloom-timer"

static void fail(const char *what) {
    fprintf(stderr, "perfloom: %s: %s\n", what, strerror(errno));
    exit(125);
}

#include "processes.h"

static sigset_t awaited, original;
static int output, has_ended, ended_with;
/* The parent of all the server's processes, even of a daemon. It ends with the last of them. */
static pid_t keeper;
static double deadline;
/* What to say if the time runs out. */
static const char *awaiting = "";

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static int code_of(int status) {
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void kill_family(void) {
    for (double end = now() + 10; waitpid(-1, NULL, WNOHANG) >= 0 && now() < end; usleep(1000)) {
        find_family(getpid());
        for (size_t at = 1; at < members; at++) kill(family[at].id, SIGKILL);
    }
}

static void show_output(void) {
    char text[SHOWN_BYTES + 1] = {0};
    off_t size = lseek(output, 0, SEEK_END), from = size > SHOWN_BYTES ? size - SHOWN_BYTES : 0;
    if (pread(output, text, SHOWN_BYTES, from) <= 0) {
        fputs("The server printed nothing.\n", stderr);
        return;
    }
    char *line = from ? strchr(text, '\n') : NULL;
    fprintf(stderr, "The server's last output:\n%s\n", line && line[1] ? line + 1 : text);
}

static void give_up(const char *what, int status) {
    kill_family();
    fprintf(stderr, "%s ", what);
    show_output();
    exit(status ? status : 1);
}

/* Waits for at most these seconds. Returns this child's exit status if it has ended, or else -1. */
static int nap(double seconds, pid_t child) {
    int number = sigtimedwait(&awaited, NULL, &(struct timespec){0, seconds * 1e9}), status, code = -1;
    if ((number > 0 && number != SIGCHLD) || now() > deadline) give_up(awaiting, 1);
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
        if (ended == keeper) has_ended = 1, ended_with = code_of(status);
        else if (ended == child) code = code_of(status);
    if (lseek(output, 0, SEEK_END) > MOST_LOG && ftruncate(output, 0)) fail("the server's log");
    return code;
}

/* The server gets the upper half of our cores, and its clients the lower. */
static void pin(int is_server) {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) || CPU_COUNT(&set) < 2) return;
    for (int core = 0, seen = 0, lower = (CPU_COUNT(&set) + 1) / 2; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &set) && (seen++ < lower) == is_server) CPU_CLR(core, &set);
    sched_setaffinity(0, sizeof set, &set);
}

/* With `to`, both of its outputs go there. */
static pid_t start(const char *command, int is_server, int to) {
    pid_t child = fork();
    if (child < 0) fail("fork");
    if (child) return child;
    pin(is_server);
    if (to >= 0) dup2(to, 1), dup2(to, 2);
    sigprocmask(SIG_SETMASK, &original, NULL);
    execlp("sh", "sh", "-euc", command, NULL);
    fail("sh");
    return -1;
}

/* Gives up on the command, and returns -1, if the server ends first and `needs_server`. */
static int run(const char *command, int to, int needs_server) {
    int code = -1;
    for (pid_t child = start(command, 0, to); code < 0 && !(needs_server && has_ended);)
        code = nap(0.25, child);
    return code;
}

/* Each of our two processes ends the server if the one above it is killed. */
static void adopt_orphans(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
}

static void keep(const char *command) {
    if ((keeper = fork()) < 0) fail("fork");
    if (keeper) return;
    adopt_orphans();
    int code = 0, status;
    for (pid_t shell = start(command, 1, output), ended;;) {
        if (sigwaitinfo(&awaited, NULL) == SIGHUP) kill_family();
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
            if (ended == shell) code = code_of(status);
        if (ended < 0) _exit(code);
    }
}

static unsigned free_port(void) {
    srandom(getpid());
    for (int tries = 0; tries < 1000; tries++) {
        /* Two that start together have different ids, and so begin at different ports. */
        unsigned port = FIRST_PORT + (tries ? random() : getpid()) % PORTS;
        struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
        int probe = socket(AF_INET, SOCK_STREAM, 0);
        int is_free = !bind(probe, (struct sockaddr *)&address, sizeof address);
        close(probe);
        if (is_free && !is_listened_on(port)) return port;
    }
    fail("no port is free");
    return 0;
}

static int open_to_all(const char *path, const struct stat *file, int kind, struct FTW *place) {
    if (kind != FTW_SL) chmod(path, file->st_mode | (kind == FTW_D ? 0777 : 0666));
    return 0;
}

/* A server that gives up root must still reach its folder. Only its own group is let through. */
static void admit(const char *home, gid_t group) {
    char path[PATH_MAX], top[PATH_MAX];
    struct stat folder;
    if (geteuid() || !getcwd(path, sizeof path) || !realpath(home, top)) return;
    for (; !strncmp(path, top, strlen(top)); *strrchr(path, '/') = 0)
        if (!stat(path, &folder) && !(folder.st_mode & 1) && !chown(path, -1, group))
            chmod(path, (folder.st_mode & 0700) | 010);
}

static void admit_family(const char *home) {
    find_family(keeper);
    for (size_t at = 0; at < members && !geteuid(); at++) {
        if (!status_of(family[at].id, "Uid:", 10)) continue;
        admit(home, status_of(family[at].id, "Gid:", 10));
        if (getenv("PERFLOOM_TRAINING")) nftw(getenv("PERFLOOM_OUT"), open_to_all, 8, FTW_PHYS);
        return;
    }
}

static void await_readiness(const char *ready, unsigned port, const char *home) {
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    awaiting = *ready ? "The server's `ready` command never succeeded."
                      : "The server never listened on $PORT. Pass it that variable, or give `ready`.";
    admit(home, NOBODY);
    while (admit_family(home), *ready ? run(ready, nowhere, 1) : !is_listened_on(port)) {
        if (has_ended) give_up("The server ended before it was ready.", ended_with);
        nap(*ready ? 0.02 : 0.002, 0);
    }
    /* Many start their workers only now. */
    for (double end = now() + SETTLING, before = -1;; usleep(5000)) {
        admit_family(home);
        double used = family_seconds();
        int is_busy = used - before > 0.0005;
        for (size_t at = 0; at < members; at++) is_busy |= family[at].state == 'R';
        if (!is_busy || now() > end) return;
        before = used;
    }
}

/* Once for each process, as a second signal makes some end without a clean-up. */
static void terminate(pid_t id) {
    static pid_t *told;
    static size_t count;
    for (size_t at = 0; at < count; at++)
        if (told[at] == id) return;
    if (!(told = realloc(told, (count + 1) * sizeof *told))) fail("realloc");
    kill(told[count++] = id, SIGTERM);
}

static int is_timer(const struct process *each) { return !strcmp(each->name, TIMER); }

/* First `$PROGRAM`, then what it has left but for workers, whose parent should stop them, then all. */
static void terminate_family(int is_late) {
    int has_timer = 0;
    find_family(keeper);
    for (size_t at = 1; at < members; at++) has_timer |= is_timer(family + at);
    for (size_t at = 1; at < members; at++) {
        const struct process *each = family + at, *parent = member(each->parent);
        int is_next = has_timer ? is_timer(parent) : strcmp(each->name, parent->name) != 0;
        if (!is_timer(each) && (is_next || is_late)) terminate(each->id);
    }
}

/* Many a server looks at its signals only when something else wakes it, or once a second. */
static void knock(unsigned port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    connect(client, (struct sockaddr *)&address, sizeof address);
    close(client);
}

static void stop(const char *command, const char *home, unsigned port) {
    int trains = getenv("PERFLOOM_TRAINING") != NULL;
    awaiting = *command ? "The server did not end after its `stop` command."
                        : "The server did not end on SIGTERM. Give a `stop` command that ends it.";
    if (trains) {
        /* A build that counts writes its profile on this signal, and ends. Others ignore it. */
        admit_family(home);
        for (size_t at = 1; at < members; at++)
            if (!is_timer(family + at)) kill(family[at].id, SIGURG);
        for (double end = now() + GRACE; !has_ended && now() < end;) nap(0.01, 0);
    }
    if (*command && !has_ended && run(command, output, 0) && !trains) {
        /* A client may complain that the server has hung up on it. */
        for (double end = now() + GRACE; !has_ended && now() < end;) nap(0.01, 0);
        if (!has_ended) give_up("The server's `stop` command failed.", 1);
    }
    double late = now() + GRACE;
    for (int turn = 0; !has_ended; turn++) {
        if (!*command) terminate_family(now() > late);
        if (turn == 2 && is_listened_on(port)) knock(port);
        nap(0.01, 0);
    }
}

/* For a profiler around the load. */
static void name_family(void) {
    char *list = calloc(members + 1, 12), *end = list;
    if (!list) fail("calloc");
    for (size_t at = 1; at < members; at++)
        if (family[at].state != 'Z') end += sprintf(end, "%s%d", end > list ? "," : "", family[at].id);
    setenv("PERFLOOM_SERVER", list, 1);
}

int main(int argc, char **argv) {
    if (argc != 8) return 125;
    const char *report = argv[1], *home = argv[2], *ready = argv[5];
    deadline = now() + atof(argv[3]);
    const int signals[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    for (size_t at = 0; at < sizeof signals / sizeof *signals; at++) sigaddset(&awaited, signals[at]);
    sigprocmask(SIG_BLOCK, &awaited, &original);
    adopt_orphans();

    /* The report's name serves for the server's output, until that has been opened. */
    if ((output = open(report, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0) fail(report);
    unlink(report);
    char number[16];
    unsigned port = free_port();
    snprintf(number, sizeof number, "%u", port);
    setenv("PORT", number, 1);
    keep(argv[4]);
    await_readiness(ready, port, home);

    name_family();
    awaiting = "The load did not end. It must be a fixed amount of work.";
    int is_forgetful = forgets_children(), has_counters = is_forgetful && start_counters();
    double before = family_seconds(), began = now();
    int status = run(argv[7], -1, 1);
    double end = now();
    find_family(keeper);
    double cpu = has_counters ? counted_seconds() : family_seconds() - before;
    unsigned long long memory = largest_memory();
    /* A client hears of a crash before we do. */
    nap(status ? 0.1 : 0, 0);
    if (has_ended || (!*ready && !is_listened_on(port)))
        give_up("The server ended during the load.", ended_with);

    stop(argv[6], home, port);
    kill_family();
    if (status) show_output();
    FILE *file = fopen(report, "w");
    if (!file) fail(report);
    fprintf(file, "%.9f %.9f %.6f %llu %d\n", began, end, cpu > 0 ? cpu : 0, memory, status);
    if (is_forgetful && !has_counters)
        fputs("# The server ignores SIGCHLD, so its CPU time lacks that of any child that ends during "
              "the load. If it has such, allow `perf` (kernel.perf_event_paranoid=2), or minimise "
              "`time`.\n", file);
    if (fclose(file)) fail(report);
    return status;
}
