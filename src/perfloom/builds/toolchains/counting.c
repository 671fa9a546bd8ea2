/* Linked into a program that counts for a profile, and never into a winner. The counts are written
 * by exit handlers, to a folder that the environment names. A program may do without either. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static char setting[4096], *list[] = {setting, NULL};
static volatile pid_t first;

__attribute__((constructor(101))) static void remember(void) {
    const char *folder = getenv("GCOV_PREFIX");
    if (folder) snprintf(setting, sizeof setting, "GCOV_PREFIX=%s", folder);
    first = getpid();
}

/* libgcov's own destructor has the priority 100, and so comes after this one. */
__attribute__((destructor(101))) static void restore(void) {
    const char *folder = getenv("GCOV_PREFIX");
    if (*setting && !(folder && *folder)) environ = list;
    first = 0;
}

/* A child is left alone, as after vfork it would end its parent's counting. */
__attribute__((weak)) void _exit(int status) {
    if (first == getpid()) {
        first = 0;
        exit(status);
    }
    for (;;) syscall(SYS_exit_group, status);
}

__attribute__((weak)) void _Exit(int status) { _exit(status); }
