/* Runs and times programs on the target. It needs only libc, so that a board needs no Python.
 *
 *   runner time FILE COMMAND...
 *       Runs the command and appends "start end cpu max_rss status" to FILE. It passes signals on.
 *   runner supervise LOCK SECONDS CORES FILE COMMAND...
 *       Does the same with the machine to itself, pinned to CORES ("0,1", or "" for any), and
 *       leaves no process behind. It gives up when descriptor 3, the link to perfloom, closes.
 *   runner lay BUILD DATASET NAME HOW
 *       Makes the folder "run" anew, from a build and a dataset.
 *   runner trace COMPARED...
 *       Prints what a run left in this folder, with a checksum of each compared file. "+sketches"
 *       keeps sketches of the files after it, "+written" stands for all that the run wrote in its
 *       folder, and "+/PATH" for what it wrote there.
 *   runner run REPEATS BUILD DATASET NAME HOW LOCK SECONDS CORES SCRIPT COMPARED...
 *       Lays out, supervises a shell script and traces, again and again until one fails.
 *   runner watch ...
 *       As `run`, but it keeps looking at the disk's free space, which spoils the timing.
 *   runner slow ...
 *       As `run`, but the script stands still most of the time, so what it reads off a clock shows.
 *
 * A status is the exit status, or minus the signal, or one of the words in supervise().
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LINK 3
#define OUR_FAILURE 125
/* Keeps a program that prints in an endless loop from filling the disk. */
#define MOST_OUTPUT (8LL << 30)

static volatile sig_atomic_t interrupted;
static int watches_disk, slows;

static void fail(const char *what) {
    fprintf(stderr, "perfloom: %s: %s\n", what, strerror(errno));
    exit(OUR_FAILURE);
}

#include "chores.h"

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void record(const char *path, double start, double end, const struct rusage *use,
                   int status, const char *word) {
    double cpu = use->ru_utime.tv_sec + use->ru_stime.tv_sec +
                 (use->ru_utime.tv_usec + use->ru_stime.tv_usec) * 1e-6;
    char number[16];
    snprintf(number, sizeof number, "%d",
             WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status));
    FILE *file = fopen(path, "a");
    if (!file) fail(path);
    fprintf(file, "%.9f %.9f %.6f %lld %s\n", start, end, cpu, use->ru_maxrss * 1024LL,
            word ? word : number);
    if (fclose(file)) fail(path);
}

static void execute(char **command) {
    /* execvp would hand a binary for another machine to the shell, as if it were a script. */
    if (!strchr(command[0], '/')) {
        execvp(command[0], command);
    } else {
        execv(command[0], command);
    }
    fprintf(stderr, "perfloom: cannot run %s: %s\n", command[0], strerror(errno));
    _exit(127);
}

static int time_command(const char *path, char **command) {
    struct rusage use;
    int status;
    sigset_t all, original, passed;
    sigfillset(&all);
    sigemptyset(&passed);
    sigprocmask(SIG_BLOCK, &all, &original);
    /* The tool that stops a server knows us by it. */
    prctl(PR_SET_NAME, "perfloom-timer");
    double start = now();
    pid_t child = fork();
    if (child < 0) fail("fork");
    if (child == 0) {
        /* The one signal that ends us, and that we cannot pass on. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &original, NULL);
        execute(command);
    }
    for (pid_t ended = 0; !ended;) {
        int number = sigwaitinfo(&all, NULL);
        if (number > 0 && number != SIGCHLD) kill(child, number), sigaddset(&passed, number);
        else if ((ended = wait4(child, &status, WNOHANG, &use)) < 0) fail("wait");
    }
    /* A program that ends on the signal which its script sent has not crashed. */
    int was_told = WIFSIGNALED(status) && sigismember(&passed, WTERMSIG(status));
    record(path, start, now(), &use, was_told ? 0 : status, NULL);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void signal_children(int number) {
    DIR *processes = opendir("/proc");
    if (!processes) fail("/proc");
    for (struct dirent *entry; (entry = readdir(processes));) {
        char path[64], line[512];
        int pid = atoi(entry->d_name), parent;
        snprintf(path, sizeof path, "/proc/%d/stat", pid);
        FILE *file = pid > 0 ? fopen(path, "r") : NULL;
        if (!file) continue;
        /* The process's name, in brackets, may hold anything. */
        line[fread(line, 1, sizeof line - 1, file)] = 0;
        fclose(file);
        char *rest = strrchr(line, ')');
        if (rest && sscanf(rest, ") %*c %d", &parent) == 1 && parent == getpid()) kill(pid, number);
    }
    closedir(processes);
}

/* Orphans become our children, so this also reaches those that left the process group. */
static void end_descendants(pid_t group) {
    double start = now();
    /* A polite signal first lets launchers stop their ranks on other nodes. */
    kill(-group, SIGTERM);
    for (;;) {
        pid_t ended;
        while ((ended = waitpid(-1, NULL, WNOHANG)) > 0) continue;
        if (ended < 0 || now() > start + 30) return;
        if (now() > start + 0.5) {
            kill(-group, SIGKILL);
            signal_children(SIGKILL);
        }
        usleep(2000);
    }
}

static void pin(char *cores) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (char *core = strtok(cores, ","); core; core = strtok(NULL, ",")) CPU_SET(atoi(core), &set);
    if (CPU_COUNT(&set) && sched_setaffinity(0, sizeof set, &set)) fail("pinning to `cores`");
}

static void on_signal(int number) { interrupted |= number != SIGCHLD; }

static int floods(int descriptor) {
    struct stat file;
    return fstat(descriptor, &file) == 0 && file.st_size > MOST_OUTPUT;
}

/* Whatever our umask, other users must be able to open the lock's folder. */
static int hold(const char *lock) {
    struct stat folder;
    mkdir(lock, 0755);
    int held = open(lock, O_RDONLY | O_CLOEXEC);
    if (held < 0 || fstat(held, &folder)) fail(lock);
    if ((folder.st_mode & 0555) != 0555) fchmod(held, folder.st_mode | 0555);
    if (flock(held, LOCK_EX)) fail(lock);
    return held;
}

/* Runs the command in `folder`, with these two as its output. Returns whether it succeeded. */
static int supervise(const char *lock, double seconds, const char *path, const char *folder,
                     int out, int err, char **command) {
    int held = hold(lock);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* Blocked outside ppoll, so that none arrives between the check and the wait. */
    sigset_t watched, original;
    sigemptyset(&watched);
    const int signals[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        sigaddset(&watched, signals[i]);
        /* A child that `slow` stops or lets go on is no news. */
        struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
        sigaction(signals[i], &action, NULL);
    }
    sigprocmask(SIG_BLOCK, &watched, &original);

    double start = now();
    pid_t child = fork();
    if (child < 0) fail("fork");
    if (child == 0) {
        struct rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        setsid();
        dup2(out, 1);
        dup2(err, 2);
        close(LINK);
        if (chdir(folder)) fail(folder);
        sigprocmask(SIG_SETMASK, &original, NULL);
        execute(command);
    }

    struct rusage use = {0};
    int status = 0;
    const char *word = NULL;
    while (!word && wait4(child, &status, WNOHANG, &use) != child) {
        struct pollfd link = {LINK, POLLIN, 0};
        struct timespec nap = {0, watches_disk ? 10000 : slows ? 2000000 : 250000000};
        if (watches_disk) look_at_disk();
        if (slows && !kill(-child, SIGSTOP)) {
            usleep(5000);
            kill(-child, SIGCONT);
        }
        if (now() > start + seconds) word = "timeout";
        else if (floods(out) || floods(err)) word = "flood";
        else if (ppoll(&link, 1, &nap, &original) > 0 || interrupted) word = "interrupted";
    }
    double end = now();
    end_descendants(child);
    record(path, start, end, &use, status, word);
    sigprocmask(SIG_SETMASK, &original, NULL);
    close(held);
    return !word && !status;
}

static void run(int repeats, char **layout, char **words) {
    pin(words[2]);
    remove_tree(AT_FDCWD, "sketches");
    for (int fine = 1; fine && repeats--;) {
        lay(layout);
        int out = create("stdout"), err = create("stderr");
        /* Room for the message of a program that fills the disk. */
        fallocate(err, FALLOC_FL_KEEP_SIZE, 0, 1 << 16);
        char *command[] = {"sh", "-euc", words[3], NULL};
        fine = supervise(words[0], atof(words[1]), "whole", "run", out, err, command);
        close(out);
        close(err);
        trace(words + 4);
        fflush(stdout);
    }
}

int main(int argc, char **argv) {
    watches_disk = argc > 1 && !strcmp(argv[1], "watch");
    slows = argc > 1 && !strcmp(argv[1], "slow");
    if (argc > 3 && !strcmp(argv[1], "time")) return time_command(argv[2], argv + 3);
    if (argc > 6 && !strcmp(argv[1], "supervise")) {
        pin(argv[4]);
        supervise(argv[2], atof(argv[3]), argv[5], ".", 1, 2, argv + 6);
    } else if (argc == 6 && !strcmp(argv[1], "lay")) {
        remove_tree(AT_FDCWD, "sketches");
        lay(argv + 2);
    } else if (argc > 1 && !strcmp(argv[1], "trace")) trace(argv + 2);
    else if (argc > 10 && (watches_disk || slows || !strcmp(argv[1], "run")))
        run(atoi(argv[2]), argv + 3, argv + 7);
    else puts("perfloom runner");
    return 0;
}
