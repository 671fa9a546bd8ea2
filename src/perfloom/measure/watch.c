/* watch REPORT SECONDS COMMAND...
 *
 * Runs a command, and reports what it did to the files under the working folder. It is in C, and
 * uses inotify, because a board may have neither Python nor access times.
 *
 * Each record of the report is a letter, a text and a zero byte:
 *   r PATH   was read, or opened, before anything was written to it
 *   w PATH   was made, written or removed first
 *   l PATH/  is a folder that was listed
 *   s SUM PATH  is what a written file holds at the end
 *   o SUM    is that of the standard output
 *   e STATUS is the exit status, or minus the signal
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ (IN_ACCESS | IN_CLOSE | IN_MOVED_FROM)
#define WRITTEN (IN_MODIFY | IN_CREATE | IN_MOVED_TO | IN_DELETE)

static int events;
static char **folders;
static void *records;
static FILE *report;
static pid_t child;

static void fail(const char *what) {
    perror(what);
    exit(125);
}

static int watch(const char *path, const struct stat *state, int kind, struct FTW *place) {
    if (kind != FTW_D) return 0;
    int number = inotify_add_watch(events, path, READ | WRITTEN);
    if (number < 0) fail("cannot watch a folder (see `sysctl fs.inotify.max_user_watches`)");
    if (!(folders = realloc(folders, (number + 1) * sizeof *folders))) fail("realloc");
    folders[number] = strdup(path);
    return 0;
}

static int by_path(const void *one, const void *other) {
    return strcmp((const char *)one + 1, (const char *)other + 1);
}

/* Keeps the first thing that happened to each path. */
static void note(const struct inotify_event *event) {
    int listed = event->mask == (IN_ACCESS | IN_ISDIR);
    if (event->wd < 0 || !(event->len || listed)) return;
    char *record, kind = listed ? 'l' : event->mask & WRITTEN ? 'w' : 'r';
    const char *name = event->len ? event->name : ".";
    if (asprintf(&record, "%c%s/%s%s", kind, folders[event->wd], name, listed ? "/" : "") < 0)
        fail("asprintf");
    if (*(char **)tsearch(record, &records, by_path) != record) free(record);
}

static void take_events(int counts) {
    static char chunk[1 << 16] __attribute__((aligned(8)));
    for (ssize_t size; (size = read(events, chunk, sizeof chunk)) > 0;)
        for (char *at = chunk; counts && at < chunk + size;) {
            struct inotify_event *event = (struct inotify_event *)at;
            note(event);
            at += sizeof *event + event->len;
        }
}

/* FNV-1a of up to 64 KiB more. Returns how many bytes there were. */
static ssize_t add(int file, unsigned long long *sum) {
    static unsigned char chunk[1 << 16];
    ssize_t size = read(file, chunk, sizeof chunk);
    for (ssize_t at = 0; at < size; at++) *sum = (*sum ^ chunk[at]) * 0x100000001b3;
    return size;
}

static void print(const void *node, VISIT visit, int depth) {
    const char *record = *(char *const *)node;
    if (visit != leaf && visit != postorder) return;
    fprintf(report, "%s%c", record, 0);
    struct stat state;
    if (*record != 'w' || lstat(record + 1, &state) || !S_ISREG(state.st_mode)) return;
    unsigned long long sum = 1;
    int file = open(record + 1, O_RDONLY);
    while (add(file, &sum) > 0) continue;
    close(file);
    fprintf(report, "s%llx %s%c", sum, record + 1, 0);
}

static void end_child(int number) { kill(child, SIGKILL); }

int main(int argc, char **argv) {
    int output[2], status;
    if (!(report = fopen(argv[1], "we"))) fail(argv[1]);
    if ((events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0) fail("inotify");
    if (nftw(".", watch, 16, FTW_PHYS) || pipe2(output, O_CLOEXEC)) fail("cannot watch");
    /* Those of the walk itself. */
    take_events(0);
    if ((child = fork()) < 0) fail("fork");
    if (!child) {
        dup2(output[1], 1);
        execvp(argv[3], argv + 3);
        fail(argv[3]);
    }
    signal(SIGALRM, end_child);
    alarm(atof(argv[2]) + 1);
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    unsigned long long sum = 1;
    while (!waitpid(child, &status, WNOHANG)) {
        poll((struct pollfd[]){{events, POLLIN}, {output[0], POLLIN}}, 2, 10);
        take_events(1);
        add(output[0], &sum);
    }
    take_events(1);
    /* One read empties a pipe. */
    add(output[0], &sum);
    twalk(records, print);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    fprintf(report, "o%llx%ce%d%c", sum, 0, code, 0);
    if (fclose(report)) fail(argv[1]);
    return 0;
}
