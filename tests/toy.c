/* A program whose faults and speed are chosen with -D. It sleeps, or with BUSY spins until it
 * has had its CPU time, so load changes little. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef MILLISECONDS
#define MILLISECONDS 21
#endif
#ifndef VARIANT
#define VARIANT 0
#endif
#ifdef BROKEN
#error this build is broken
#endif
#ifdef PADDED
const char padding[PADDED] = {1};
#endif
#ifdef ALSO_PADDED
const char more_padding[ALSO_PADDED] = {1};
#endif
#ifndef LEAN
const char ballast[4000] = {1};
#endif

static void note(const char *argument) {
    FILE *log = getenv("TOY_LOG") ? fopen(getenv("TOY_LOG"), "a") : NULL;
    if (log) fprintf(log, "%d %s\n", VARIANT, argument), fclose(log);
}

int main(int argc, char **argv) {
    note(argc > 1 ? argv[1] : "-");
#ifdef CRASH
    raise(SIGSEGV);
#endif
#ifdef HANG
    if (fork() == 0) {
        signal(SIGTERM, SIG_IGN);
        setsid();
        char pid[32];
        sprintf(pid, "child %d", getpid());
        note(pid);
    }
    for (;;) pause();
#endif
#if defined WRONG || (defined LEFT && defined RIGHT)
    puts("41");
#elif defined BUSY
    while (clock() < MILLISECONDS * (CLOCKS_PER_SEC / 1000)) continue;
    puts("42");
#else
    usleep(MILLISECONDS * 1000);
    puts("42");
#endif
    return 0;
}
