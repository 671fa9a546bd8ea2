/* What the tools that wrap a command share: starting it, and ending as it ended. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static inline void fail(const char *what) {
    fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, strerror(errno));
    exit(125);
}

static inline const char *required(const char *variable) {
    const char *value = getenv(variable);
    errno = EINVAL;
    if (!value) fail(variable);
    return value;
}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline const char *host_name(void) {
    static char name[256];
    if (gethostname(name, sizeof name - 1) != 0) fail("gethostname");
    return name;
}

/* Forks a child that does not outlive us. */
static inline pid_t fork_child(void) {
    pid_t child = fork();
    if (child < 0) fail("fork");
    if (child == 0) prctl(PR_SET_PDEATHSIG, SIGTERM);
    return child;
}

static inline void become(char **command) {
    execvp(command[0], command);
    fprintf(stderr, "cannot run %s: %s\n", command[0], strerror(errno));
    _exit(127);
}

static inline int wait_for(pid_t child, struct rusage *usage) {
    int status;
    while (wait4(child, &status, 0, usage) < 0)
        if (errno != EINTR) fail("wait");
    return status;
}

/* Passes on the child's exit status or fatal signal, so that a crash is reported as one. */
static inline int end_like(int status) {
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}
