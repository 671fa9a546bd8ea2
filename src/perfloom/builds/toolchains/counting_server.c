/* Makes a server that counts for a profile write it, however the server would have ended. It is
 * linked into such a build or, for BOLT's counters, preloaded. No winner has it.
 *
 * After the load, each of the server's processes gets SIGURG. One that blocks it is stopped as
 * usual, and so writes in exit() or _exit(). */
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A server may fork for each request, and writing takes many times as long as one. */
#define MOST_CHILDREN 64

static char folder[4096], setting[4200], *list[] = {setting, NULL};
/* Not a child of vfork, which shares its parent's counters. */
static volatile pid_t owner;
static int children, is_writing;

static void end(int status) {
    for (;;) syscall(SYS_exit_group, status);
}

/* By now it may have cleared its environment, closed its files and become another user. */
static void restore(void) {
    const char *prefix = getenv("GCOV_PREFIX");
    if (*setting && !(prefix && *prefix)) environ = list;
    umask(0);
#ifdef PRELOADED
    prctl(PR_SET_DUMPABLE, 1);
    dup2(open(folder, O_RDONLY), 9);
#endif
}

#ifdef PRELOADED
/* BOLT puts its writer in the place of each file's DT_FINI, which otherwise does nothing. */
static void write_counts(void) {
    for (struct link_map *file = _r_debug.r_map; file; file = file->l_next)
        for (ElfW(Dyn) *entry = file->l_ld; entry && entry->d_tag; entry++)
            if (entry->d_tag == DT_FINI) ((void (*)(void))(file->l_addr + entry->d_un.d_ptr))();
}
#elif defined __clang__
__attribute__((weak)) int __llvm_profile_dump(void);
static void write_counts(void) {
    if (__llvm_profile_dump) __llvm_profile_dump();
}
#else
void __gcov_dump(void);
static void write_counts(void) { __gcov_dump(); }
#endif

static void end_well(int number) { end(0); }

static void on_request(int number) {
    if (owner != getpid() || __sync_lock_test_and_set(&is_writing, 1)) return;
    const int endings[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE};
    for (unsigned at = 0; at < sizeof endings / sizeof *endings; at++) signal(endings[at], SIG_IGN);
    restore();
    write_counts();
#if defined __clang__ && !defined PRELOADED
    /* Each shared library has a writer of its own, which only exit() reaches. The program's own
     * exit handlers do not expect to run now, and may crash or hang. */
    sigset_t faults;
    sigemptyset(&faults);
    const int numbers[] = {SIGABRT, SIGSEGV, SIGBUS, SIGALRM};
    for (unsigned at = 0; at < sizeof numbers / sizeof *numbers; at++)
        signal(numbers[at], end_well), sigaddset(&faults, numbers[at]);
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    alarm(5);
    exit(0);
#endif
    end_well(number);
}

static void in_parent(void) { children++; }

static void in_child(void) { owner = getpid(); }

__attribute__((constructor(101))) static void begin(void) {
    const char *prefix = getenv("GCOV_PREFIX"), *out = getenv("PERFLOOM_OUT");
    if (prefix) snprintf(setting, sizeof setting, "GCOV_PREFIX=%s", prefix);
    if (out) snprintf(folder, sizeof folder, "%s", out);
    owner = getpid();
    pthread_atfork(NULL, in_parent, in_child);
    struct sigaction action = {.sa_handler = on_request, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGURG, &action, NULL);
}

/* libgcov's own destructor has the priority 100, and so comes after this one. */
__attribute__((destructor(101))) static void at_exit(void) {
    is_writing = 1;
    restore();
}

__attribute__((weak)) void _exit(int status) {
    if (owner == getpid() && children < MOST_CHILDREN && !__sync_lock_test_and_set(&is_writing, 1)) {
        restore();
        write_counts();
    }
    end(status);
    __builtin_unreachable();
}

__attribute__((weak)) void _Exit(int status) { _exit(status); }
