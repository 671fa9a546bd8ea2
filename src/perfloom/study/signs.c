/* Preloaded into one untimed run. At its exit, each process adds a line to $PERFLOOM_OUT/signs:
 * its calls for memory, its page faults and its CPU time in microseconds. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
/* Threads may lose a few counts, which is cheaper than a lock. */
static volatile unsigned long calls;
static char path[4096];

void *malloc(size_t size) { return calls++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return calls++, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return calls++, __libc_realloc(block, size); }

__attribute__((constructor)) static void start(void) {
    const char *folder = getenv("PERFLOOM_OUT");
    if (folder) snprintf(path, sizeof path, "%s/signs", folder);
}

__attribute__((destructor)) static void end(void) {
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    double seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
    long micro = used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    /* As whole numbers, whatever the program's locale. */
    dprintf(open(path, O_WRONLY | O_APPEND | O_CREAT, 0600), "%lu %ld %.0f\n", calls, used.ru_minflt,
            seconds * 1e6 + micro);
}
