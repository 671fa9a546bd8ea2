/* Counts events with PAPI in every thread of an unchanged program, as a preloaded library.
 *
 * PERFLOOM_EVENTS holds the events, separated by spaces. $PERFLOOM_RANK_FILE.PID.papi gets a line
 * for each, with tabs: `EVENT COUNT NATIVE...`, or `EVENT - REASON`.
 *
 * Each thread has an event set of its own, because PAPI refuses to attach or to inherit where it
 * cannot count instructions, even for software events.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <papi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define READ_SIGNAL (SIGRTMAX - 3)
enum { MAX_EVENTS = 512 };

typedef struct Thread {
    void *(*routine)(void *), *argument;
    pthread_t id;
    int set, error;
    long long counts[MAX_EVENTS];
    struct Thread *next;
} Thread;

static struct { char *name; int code, refusal; long long total; } events[MAX_EVENTS];
static int event_count, counting;
static const char *failure;
static pid_t owner;
static Thread *running;
static __thread __attribute__((tls_model("initial-exec"))) Thread *self;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_hook;
static sem_t answered;

static void add_to_totals(const Thread *thread) {
    if (thread->error) failure = PAPI_strerror(thread->error);
    for (int i = 0, slot = 0; i < event_count; i++)
        if (!events[i].refusal) events[i].total += thread->counts[slot++];
}

/* The first thread finds out which events can be counted. The others must then manage the same. */
static void start_counting(Thread *thread, int is_first) {
    pthread_mutex_lock(&lock);
    thread->id = pthread_self();
    thread->set = PAPI_NULL;
    thread->error = PAPI_create_eventset(&thread->set);
    for (int i = 0; i < event_count && !thread->error; i++)
        if (!events[i].refusal) {
            int error = PAPI_add_event(thread->set, events[i].code);
            if (is_first) events[i].refusal = error;
            else thread->error = error;
        }
    if (!thread->error) thread->error = PAPI_start(thread->set);
    thread->next = running;
    running = self = thread;
    pthread_setspecific(exit_hook, thread);
    pthread_mutex_unlock(&lock);
}

static void stop_counting(void *argument) {
    Thread *thread = argument, **link = &running;
    if (getpid() != owner) return;
    pthread_mutex_lock(&lock);
    if (counting) {
        if (!thread->error) thread->error = PAPI_stop(thread->set, thread->counts);
        add_to_totals(thread);
        while (*link != thread) link = &(*link)->next;
        *link = thread->next;
        PAPI_cleanup_eventset(thread->set);
        PAPI_destroy_eventset(&thread->set);
        PAPI_unregister_thread();
        self = NULL;
        free(thread);
    }
    pthread_mutex_unlock(&lock);
}

static void *run_counted(void *argument) {
    Thread *thread = argument;
    sigset_t reading;
    sigemptyset(&reading);
    sigaddset(&reading, READ_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &reading, NULL);
    start_counting(thread, 0);
    return thread->routine(thread->argument);
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    if (!counting || getpid() != owner) return create(id, attributes, routine, argument);
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread) return EAGAIN;
    thread->routine = routine;
    thread->argument = argument;
    int error = create(id, attributes, run_counted, thread);
    if (error) free(thread);
    return error;
}

static void read_own_counts(int signal) {
    (void)signal;
    if (!self->error) self->error = PAPI_read(self->set, self->counts);
    sem_post(&answered);
}

/* OpenMP's workers never end, and only a thread itself may read its counters. */
static void read_running_threads(void) {
    struct sigaction action = {.sa_handler = read_own_counts, .sa_flags = SA_RESTART};
    sigaction(READ_SIGNAL, &action, NULL);
    for (Thread *thread = running; thread && !failure; thread = thread->next) {
        if (thread == self) read_own_counts(0);
        else pthread_kill(thread->id, READ_SIGNAL);
        struct timespec deadline = {time(NULL) + 5, 0};
        while (!failure && sem_timedwait(&answered, &deadline) != 0)
            if (errno != EINTR) failure = "a thread that blocks signals was running at the end";
        if (!failure) add_to_totals(thread);
    }
}

static unsigned long thread_id(void) { return (unsigned long)pthread_self(); }

__attribute__((constructor)) static void begin(void) {
    if (!getenv("PERFLOOM_EVENTS")) return;
    owner = getpid();
    char *names = strdup(getenv("PERFLOOM_EVENTS"));
    while (event_count < MAX_EVENTS && names) events[event_count++].name = strsep(&names, " ");
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_thread_init(thread_id)) {
        failure = "the PAPI library did not start";
        return;
    }
    for (int i = 0; i < event_count; i++)
        if ((events[i].refusal = PAPI_event_name_to_code(events[i].name, &events[i].code)))
            events[i].code = 0;
    sem_init(&answered, 0, 0);
    pthread_key_create(&exit_hook, stop_counting);
    start_counting(calloc(1, sizeof(Thread)), 1);
    counting = 1;
}

static void write_count(FILE *out, int i) {
    static PAPI_event_info_t info;
    fprintf(out, "%s\t%lld", events[i].name, events[i].total);
    if (IS_PRESET(events[i].code) && PAPI_get_event_info(events[i].code, &info) == PAPI_OK)
        for (unsigned term = 0; term < info.count; term++) fprintf(out, "\t%s", info.name[term]);
    fputc('\n', out);
}

__attribute__((destructor)) static void end(void) {
    if (!owner || !getenv("PERFLOOM_RANK_FILE")) return;
    if (getpid() != owner) {
        failure = "the program works in forked processes, which only the perf collector follows";
    } else if (counting) {
        pthread_mutex_lock(&lock);
        counting = 0;
        read_running_threads();
        pthread_mutex_unlock(&lock);
    }
    char path[4200];
    snprintf(path, sizeof path, "%s.%d.papi", getenv("PERFLOOM_RANK_FILE"), (int)getpid());
    FILE *out = fopen(path, "w");
    for (int i = 0; out && i < event_count; i++) {
        const char *reason = events[i].refusal ? PAPI_strerror(events[i].refusal) : failure;
        if (events[i].refusal && !events[i].code) reason = "unknown name";
        if (reason) fprintf(out, "%s\t-\t%s\n", events[i].name, reason);
        else write_count(out, i);
    }
    if (out) fclose(out);
}
