/* What the runner does around a run: it lays out the folder, and reads what the run left there.
 * rm, cp, cksum and df would take longer to start than a short program runs, and a board may lack
 * them.
 */
#include <stdint.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#define STDERR_BYTES 2000

static int is_dots(const char *name) { return !strcmp(name, ".") || !strcmp(name, ".."); }

static void remove_tree(int parent, const char *name) {
    if (!unlinkat(parent, name, 0) || errno == ENOENT) return;
    /* A program may leave a folder that is closed to writing. */
    fchmodat(parent, name, 0700, 0);
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    if (!folder) fail(name);
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!is_dots(entry->d_name)) remove_tree(dirfd(folder), entry->d_name);
    closedir(folder);
    if (unlinkat(parent, name, AT_REMOVEDIR)) fail(name);
}

/* Keeps links, modes and times. */
static void copy_tree(int from, const char *source, int to, const char *name) {
    struct stat file;
    if (fstatat(from, source, &file, AT_SYMLINK_NOFOLLOW)) fail(source);
    if (S_ISLNK(file.st_mode)) {
        char target[4096] = {0};
        if (readlinkat(from, source, target, sizeof target - 1) < 0 || symlinkat(target, to, name))
            fail(name);
        return;
    }
    int in = openat(from, source, O_RDONLY), out;
    if (in < 0) fail(source);
    if (S_ISDIR(file.st_mode)) {
        if (mkdirat(to, name, 0700) || (out = openat(to, name, O_RDONLY)) < 0) fail(name);
        DIR *folder = fdopendir(in);
        for (struct dirent *entry; (entry = readdir(folder));)
            if (!is_dots(entry->d_name)) copy_tree(in, entry->d_name, out, entry->d_name);
        closedir(folder);
    } else {
        ssize_t sent = out = openat(to, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (out >= 0)
            while ((sent = sendfile(out, in, NULL, 1 << 30)) > 0) continue;
        if (sent < 0) fail(name);
        /* Else a large file goes to the disk during a timing. */
        if (file.st_size > 64 << 20) fdatasync(out);
        close(in);
    }
    fchmod(out, file.st_mode & 0777);
    futimens(out, (struct timespec[]){file.st_atim, file.st_mtim});
    if (close(out)) fail(name);
}

static int create(const char *name) {
    int file = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) fail(name);
    return file;
}

/* The CRC of POSIX's cksum, eight bytes at a time. */
static uint32_t crc_of(uint32_t crc, const unsigned char *bytes, size_t count) {
    static uint32_t table[8][256];
    if (!table[0][1])
        for (int shift = 0; shift < 8; shift++)
            for (uint32_t byte = 0; byte < 256; byte++) {
                uint32_t value = shift ? table[shift - 1][byte] : byte << 24;
                for (int bit = 0; bit < 8; bit++) value = value << 1 ^ (value >> 31) * 0x04C11DB7;
                table[shift][byte] = value;
            }
    for (; count >= 8; count -= 8, bytes += 8)
        crc = table[7][bytes[0] ^ crc >> 24] ^ table[6][bytes[1] ^ (crc >> 16 & 255)] ^
              table[5][bytes[2] ^ (crc >> 8 & 255)] ^ table[4][bytes[3] ^ (crc & 255)] ^
              table[3][bytes[4]] ^ table[2][bytes[5]] ^ table[1][bytes[6]] ^ table[0][bytes[7]];
    while (count--) crc = crc << 8 ^ table[0][*bytes++ ^ crc >> 24];
    return crc;
}

struct sum {
    unsigned long crc;
    unsigned long long size;
    int error;
};

/* Of a file's bytes from `start` up to `end`, as cksum gives it, which stored samples hold. */
static struct sum sum_of(int file, unsigned long long start, unsigned long long end) {
    static unsigned char chunk[1 << 16];
    uint32_t crc = 0;
    unsigned long long size = 0;
    ssize_t count = file < 0 ? -1 : 1;
    while (count > 0 && start + size < end) {
        unsigned long long left = end - start - size;
        count = pread(file, chunk, left < sizeof chunk ? left : sizeof chunk, start + size);
        if (count > 0) crc = crc_of(crc, chunk, count), size += count;
    }
    for (unsigned long long rest = size; rest; rest >>= 8)
        crc = crc_of(crc, &(unsigned char){rest & 255}, 1);
    return (struct sum){(uint32_t)~crc, size, count < 0 ? errno : 0};
}

#include "written.h"

/* Where a large dataset waits between two runs. */
static const char *spare_of(const char *dataset) {
    static char name[32];
    unsigned long crc = crc_of(0, (const unsigned char *)dataset, strlen(dataset));
    snprintf(name, sizeof name, "spare-%lx", crc);
    return name;
}

/* The words are BUILD DATASET NAME HOW, where HOW is "none", "copy", or "reuse" for a copy that
 * serves again for as long as no run changes it.
 */
static void lay(char **words) {
    if (recall_layout() && !strcmp(laid.how, "reuse") && !changes(laid.name, laid.dataset, 0))
        rename(laid.name, spare_of(laid.dataset));
    /* Removed rather than emptied, as ext4 writes a truncated file to the disk when it is closed. */
    const char *files[] = {"laid", "times", "served", "whole", "stdout", "stderr", NULL};
    for (const char **name = files; *name;) unlink(*name++);
    remove_tree(AT_FDCWD, "run");
    copy_tree(AT_FDCWD, words[0], AT_FDCWD, "run");
    snprintf(laid.build, sizeof laid.build, "%s", words[0]);
    snprintf(laid.dataset, sizeof laid.dataset, "%s", words[1]);
    snprintf(laid.name, sizeof laid.name, "%s", words[2]);
    snprintf(laid.how, sizeof laid.how, "%s", words[3]);
    if (strcmp(laid.how, "none")) {
        for (char *slash = laid.name; (slash = strchr(slash, '/')); *slash++ = '/') {
            *slash = 0;
            mkdir(laid.name, 0777);
        }
        remove_tree(AT_FDCWD, laid.name);
        if (rename(spare_of(laid.dataset), laid.name))
            copy_tree(AT_FDCWD, laid.dataset, AT_FDCWD, laid.name);
    }
    int out = create("laid");
    if (write(out, &laid, sizeof laid) < 0 || close(out)) fail("laid");
}

static void print_sum(const char *name) {
    struct sum sum = sum_at(name);
    if (sum.error) printf("missing %s: %s\n", name, strerror(sum.error));
    else printf("sum %lu %llu %s\n", sum.crc, sum.size, name);
    if (!sum.error && sketches_left) print_content(name, sum);
}

/* A file's lines, or those of its last bytes, each after the file's name. */
static void print_lines(const char *name, off_t last) {
    FILE *file = fopen(name, "r");
    if (!file) return;
    if (last) fseeko(file, -last, SEEK_END);
    int previous = '\n';
    for (int each; (each = getc(file)) != EOF; putchar(previous = each))
        if (previous == '\n') printf("%s ", name);
    if (previous != '\n') putchar('\n');
    fclose(file);
}

/* The fewest bytes that were seen to be left on the disk since the last trace, or -1. */
static long long least_free = -1;

static void look_at_disk(void) {
    struct statvfs disk;
    if (statvfs(".", &disk) || !disk.f_blocks) return;
    long long left = (long long)disk.f_bavail * disk.f_frsize;
    if (least_free < 0 || left < least_free) least_free = left;
}

static void trace(char **compared) {
    puts("trace");
    print_lines("whole", 0);
    print_lines("times", 0);
    print_lines("served", 0);
    sketches_left = 0;
    for (; *compared; compared++) {
        if (**compared != '+') print_sum(*compared);
        else if (!strcmp(*compared, "+sketches"))
            sketches_left = MOST_SKETCHES, sketched_left = MOST_SKETCHED;
        else if (!recall_layout()) fail("laid");
        else if (!strcmp(*compared, "+written")) print_written();
        else print_outside(*compared + 1);
    }
    look_at_disk();
    if (least_free >= 0) printf("free %lld\n", least_free);
    least_free = -1;
    print_lines("stderr", STDERR_BYTES);
}
