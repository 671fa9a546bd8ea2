/* Reads energy sensors while a command runs, once for each node however many ranks it has.
 *
 *     perfloom-meter COMMAND...
 *
 * PERFLOOM_SENSOR_0, _1 and so on each hold `file|command watts|joules WRAP INTERVAL SOURCE`.
 * The result, in $PERFLOOM_OUT, has a line for each: `AMOUNT SECONDS READINGS STATE`, where the
 * amount is energy in the sensor's own unit.
 */
#include "wrap.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>

enum { MAX_SENSORS = 256 };

typedef struct {
    char kind[16], reads[16];
    const char *source;
    double wrap, interval;
    double first_time, last_time, last_value, amount;
    long readings, misses;
    const char *state;
    pthread_t thread;
} Sensor;

static Sensor sensors[MAX_SENSORS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ending;
static int ended;

static int counts_joules(const Sensor *sensor) { return strcmp(sensor->reads, "joules") == 0; }

static int read_value(const Sensor *sensor, double *value) {
    int is_file = strcmp(sensor->kind, "file") == 0;
    char command[128];
    /* The timeout keeps a meter that hangs from holding up the study. */
    snprintf(command, sizeof command,
             "timeout -s KILL 5 sh -c \"${PERFLOOM_SENSOR_%d#* * * * }\" </dev/null 2>/dev/null",
             (int)(sensor - sensors));
    FILE *stream = is_file ? fopen(sensor->source, "re") : popen(command, "re");
    if (!stream) return 0;
    /* Of "1,5" we would otherwise take the 1. */
    int good = fscanf(stream, "%lf", value) == 1 && isfinite(*value) && fgetc(stream) != ',';
    while (!is_file && fgetc(stream) != EOF) continue;
    return (is_file ? fclose(stream) : pclose(stream)) == 0 && good;
}

static int take_reading(Sensor *sensor) {
    double value;
    if (!read_value(sensor, &value)) return sensor->misses++, 0;
    double time = now();
    if (sensor->readings++ == 0) {
        sensor->first_time = time;
    } else if (!counts_joules(sensor)) {
        sensor->amount += (value + sensor->last_value) / 2 * (time - sensor->last_time);
    } else {
        int wrapped = value < sensor->last_value;
        if (wrapped && sensor->wrap == 0) sensor->state = "backwards";
        sensor->amount += value - sensor->last_value + (wrapped ? sensor->wrap : 0);
    }
    sensor->last_time = time;
    sensor->last_value = value;
    return 1;
}

/* Sleeps for one interval, or until the command ends; says whether it is still running. */
static int pause_for(double seconds) {
    double until = now() + seconds;
    struct timespec deadline = {(time_t)until, (long)((until - (time_t)until) * 1e9)};
    pthread_mutex_lock(&lock);
    while (!ended && pthread_cond_timedwait(&ending, &lock, &deadline) == 0) continue;
    int running = !ended;
    pthread_mutex_unlock(&lock);
    return running;
}

static void *poll_sensor(void *argument) {
    Sensor *sensor = argument;
    if (!counts_joules(sensor)) take_reading(sensor);
    while (pause_for(sensor->interval)) take_reading(sensor);
    if (!take_reading(sensor) && counts_joules(sensor)) sensor->state = "unreadable";
    if (sensor->readings < 2 || sensor->misses > sensor->readings) sensor->state = "unreadable";
    return NULL;
}

static int load_sensors(void) {
    int count = 0;
    for (char name[32]; count < MAX_SENSORS; count++) {
        Sensor *sensor = &sensors[count];
        snprintf(name, sizeof name, "PERFLOOM_SENSOR_%d", count);
        if (!getenv(name)) break;
        int source = 0;
        errno = EINVAL;
        if (sscanf(getenv(name), "%15s %15s %lf %lf %n", sensor->kind, sensor->reads, &sensor->wrap,
                   &sensor->interval, &source) != 4)
            fail(name);
        sensor->source = getenv(name) + source;
        sensor->state = "ok";
    }
    return count;
}

/* The node's first process meters it. The others only sign in, so that it can wait for them.
 * Not file locks, which cluster file systems often lack. */
static int claim_node(const char *claim, const char *guests) {
    int file = open(claim, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) return close(file), 1;
    FILE *list = errno == EEXIST ? fopen(guests, "ae") : NULL;
    if (!list) fail(claim);
    fprintf(list, "%d\n", (int)getpid());
    fclose(list);
    return 0;
}

static int is_running(int pid) {
    char path[64], state = 'Z';
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    int found = fscanf(file, "%*d (%*[^)]) %c", &state);
    fclose(file);
    return found == 1 && state != 'Z';
}

static void wait_for_guests(const char *guests) {
    FILE *list = fopen(guests, "re");
    for (int pid; list && fscanf(list, "%d", &pid) == 1;)
        while (is_running(pid)) usleep(1000);
    if (list) fclose(list);
}

static void write_result(const char *path, int count, double seconds) {
    FILE *out = fopen(path, "we");
    if (!out) fail(path);
    for (Sensor *sensor = sensors; sensor < sensors + count; sensor++) {
        /* Readings of power give a mean, which holds for the run and not for their own span. */
        double span = sensor->last_time - sensor->first_time;
        double amount = counts_joules(sensor) ? sensor->amount : sensor->amount / span * seconds;
        fprintf(out, "%.17g %.9f %ld %s\n", amount, counts_joules(sensor) ? span : seconds,
                sensor->readings, sensor->state);
    }
    if (fclose(out) != 0) fail(path);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    char claim[4096], guests[4096], result[4096];
    const char *out = required("PERFLOOM_OUT");
    snprintf(claim, sizeof claim, "%s/%s.claim", out, host_name());
    snprintf(guests, sizeof guests, "%s/%s.guests", out, host_name());
    snprintf(result, sizeof result, "%s/%s@%d.energy", out, host_name(), (int)getpid());
    if (!claim_node(claim, guests)) become(argv + 1);

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&ending, &monotonic);
    int count = load_sensors();
    for (Sensor *sensor = sensors; sensor < sensors + count; sensor++)
        if (counts_joules(sensor) && !take_reading(sensor)) sensor->state = "unreadable";

    double start = now();
    pid_t child = fork_child();
    if (child == 0) become(argv + 1);
    for (Sensor *sensor = sensors; sensor < sensors + count; sensor++)
        if ((errno = pthread_create(&sensor->thread, NULL, poll_sensor, sensor))) fail("thread");
    int status = wait_for(child, NULL);
    if (status == 0) wait_for_guests(guests);
    double seconds = now() - start;

    pthread_mutex_lock(&lock);
    ended = 1;
    pthread_cond_broadcast(&ending);
    pthread_mutex_unlock(&lock);
    for (Sensor *sensor = sensors; sensor < sensors + count; sensor++)
        pthread_join(sensor->thread, NULL);
    write_result(result, count, seconds);
    /* The run's command may start the program again. */
    unlink(guests);
    unlink(claim);
    return end_like(status);
}
