/* Finds the files that a run made, changed or removed, and keeps a bounded sketch of each.
 *
 * A sketch is the file itself or, of a large one, its two ends around a checksum of the middle. It
 * lies in "sketches" under the file's checksum, to be fetched if that was never seen before.
 */
#include <limits.h>

#define WHOLE_BYTES (1 << 20)
#define END_BYTES (WHOLE_BYTES / 2)
#define END_LINES 4096
#define MOST_SKETCHES 1000
#define MOST_SKETCHED (16 << 20)

/* What is left to this run. */
static long long sketches_left, sketched_left;

/* The length of one end of a large file. A text's is in lines, which may vary in length. */
static size_t end_of(const unsigned char *bytes, int is_tail) {
    if (memchr(bytes, 0, END_BYTES)) return END_BYTES;
    for (size_t at = 0, lines = 0; at < END_BYTES; at++)
        if (bytes[is_tail ? END_BYTES - 1 - at : at] == '\n' && ++lines == END_LINES) return at;
    return END_BYTES;
}

static int sketch(int file, struct sum sum) {
    static unsigned char bytes[WHOLE_BYTES];
    if (sketches_left-- <= 0 || sketched_left <= 0) return 0;
    char name[64];
    snprintf(name, sizeof name, "sketches/%lu-%llu", sum.crc, sum.size);
    mkdir("sketches", 0700);
    FILE *out = fopen(name, "w");
    if (!out) fail(name);
    if (sum.size <= WHOLE_BYTES) {
        if (pread(file, bytes, sum.size, 0) < 0) fail(name);
        fwrite(bytes, 1, sum.size, out);
    } else {
        unsigned char *last = bytes + END_BYTES;
        if (pread(file, bytes, END_BYTES, 0) < 0 ||
            pread(file, last, END_BYTES, sum.size - END_BYTES) < 0)
            fail(name);
        size_t head = end_of(bytes, 0), tail = end_of(last, 1);
        fwrite(bytes, 1, head, out);
        fprintf(out, "\nperfloom_middle_%08lx\n", sum_of(file, head, sum.size - tail).crc);
        fwrite(last + END_BYTES - tail, 1, tail, out);
    }
    sketched_left -= ftello(out);
    if (fclose(out)) fail(name);
    return 1;
}

/* The name is in hexadecimal, as it may hold any byte. */
static void print_file(const char *kind, struct sum sum, const char *path) {
    printf("file %s %lu-%llu ", kind, sum.crc, sum.size);
    while (*path) printf("%02x", (unsigned char)*path++);
    putchar('\n');
}

static struct sum sum_at(const char *path) {
    int file = open(path, O_RDONLY);
    struct sum sum = sum_of(file, 0, ULLONG_MAX);
    if (file >= 0) close(file);
    return sum;
}

static struct sum sum_of_link(const char *path) {
    unsigned char target[PATH_MAX];
    ssize_t count = readlink(path, (char *)target, sizeof target);
    return count < 0 ? (struct sum){0} : (struct sum){crc_of(0, target, count), count, 0};
}

static void print_content(const char *path, struct sum sum) {
    int file = open(path, O_RDONLY);
    print_file(!sum.error && sketch(file, sum) ? "sketched" : "summed", sum, path);
    if (file >= 0) close(file);
}

/* What `lay` was last given, and when it ended. */
static struct {
    char build[PATH_MAX], dataset[PATH_MAX], name[PATH_MAX], how[8];
} laid;
static struct timespec laid_at;

static int recall_layout(void) {
    struct stat file;
    int in = open("laid", O_RDONLY);
    int found = in >= 0 && read(in, &laid, sizeof laid) == sizeof laid && !fstat(in, &file);
    if (found) laid_at = file.st_mtim;
    if (in >= 0) close(in);
    return found;
}

static double since(struct timespec a, struct timespec b) {
    return (double)(a.tv_sec - b.tv_sec) + (a.tv_nsec - b.tv_nsec) * 1e-9;
}

/* A copy has its source's time. Only one whose time may have been put back has to be read. */
static int is_untouched(const char *path, const struct stat *now, const char *source,
                        const struct stat *then) {
    if ((now->st_mode ^ then->st_mode) & S_IFMT || now->st_size != then->st_size) return 0;
    if (S_ISLNK(now->st_mode)) return sum_of_link(path).crc == sum_of_link(source).crc;
    if (since(now->st_mtim, then->st_mtim)) return 0;
    return since(now->st_ctim, laid_at) <= 0 || sum_at(path).crc == sum_at(source).crc;
}

/* Counts the files at or under `path` that are not as at `source`, and prints them if asked to.
 * With no source, those are the files that were written since the layout.
 */
static int changes(const char *path, const char *source, int prints) {
    struct stat now, then;
    if (source && !strcmp(path, laid.name)) source = laid.dataset;
    int is = !lstat(path, &now), was = source && !lstat(source, &then), count = 0;
    if (is && !S_ISDIR(now.st_mode)) {
        if (!S_ISREG(now.st_mode) && !(source && S_ISLNK(now.st_mode))) return 0;
        if (source ? was && is_untouched(path, &now, source, &then) : since(now.st_ctim, laid_at) < 0)
            return 0;
        if (prints && S_ISLNK(now.st_mode)) print_file("link", sum_of_link(path), path);
        else if (prints) print_content(path, sum_at(path));
        return 1;
    }
    if (was && !S_ISDIR(then.st_mode)) {
        if (prints) print_file("removed", (struct sum){0}, path);
        count++;
    }
    /* What is there now, and then what only was. */
    for (int is_past = 0; is_past <= was; is_past++) {
        struct dirent **entries;
        int found = scandir(is_past ? source : path, &entries, NULL, alphasort);
        for (int at = 0; at < found; free(entries[at++])) {
            char *name = entries[at]->d_name, *inner, *origin = NULL;
            if (is_dots(name)) continue;
            if (asprintf(&inner, "%s/%s", path, name) < 0 ||
                (source && asprintf(&origin, "%s/%s", source, name) < 0))
                fail(path);
            if (!is_past || lstat(inner, &now)) count += changes(inner, origin, prints);
            free(inner);
            free(origin);
        }
        if (found >= 0) free(entries);
    }
    return count;
}

static void print_written(void) {
    struct stat dataset;
    changes("run", laid.build, 1);
    if (*laid.name && lstat(laid.name, &dataset)) changes(laid.name, laid.dataset, 1);
}

static int is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (length == 1 || !path[length] || path[length] == '/');
}

/* A folder that holds ours, such as /tmp, is everybody's. */
static void print_outside(const char *path) {
    char real[PATH_MAX], here[PATH_MAX];
    if (*path != '/' || !realpath(path, real) || !getcwd(here, sizeof here)) return;
    if (is_within(here, real) || is_within(real, here)) return;
    if (is_within(real, "/proc") || is_within(real, "/sys")) return;
    changes(real, NULL, 1);
}
