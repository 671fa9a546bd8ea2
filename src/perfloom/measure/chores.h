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

/* The words are BUILD DATASET NAME HOW, where HOW is "copy", "link" or "none". */
static void lay(char **words) {
    remove_tree(AT_FDCWD, "run");
    copy_tree(AT_FDCWD, words[0], AT_FDCWD, "run");
    /* Removed rather than emptied, as ext4 writes a truncated file to the disk when it is closed. */
    for (const char **name = (const char *[]){"times", "whole", "stdout", "stderr", NULL}; *name;)
        unlink(*name++);
    if (!strcmp(words[3], "none")) return;
    remove_tree(AT_FDCWD, words[2]);
    if (!strcmp(words[3], "copy")) copy_tree(AT_FDCWD, words[1], AT_FDCWD, words[2]);
    else if (symlink(words[1], words[2])) fail(words[2]);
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

/* As cksum prints it, which is what stored samples hold. */
static void print_sum(const char *name) {
    static unsigned char chunk[1 << 16];
    int file = open(name, O_RDONLY);
    uint32_t crc = 0;
    unsigned long long size = 0;
    ssize_t count = -1;
    for (; file >= 0 && (count = read(file, chunk, sizeof chunk)) > 0; size += count)
        crc = crc_of(crc, chunk, count);
    for (unsigned long long rest = size; rest; rest >>= 8)
        crc = crc_of(crc, &(unsigned char){rest & 255}, 1);
    if (count < 0) printf("missing %s: %s\n", name, strerror(errno));
    else printf("sum %lu %llu %s\n", (unsigned long)(uint32_t)~crc, size, name);
    if (file >= 0) close(file);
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
    for (; *compared; compared++) print_sum(*compared);
    look_at_disk();
    if (least_free >= 0) printf("free %lld\n", least_free);
    least_free = -1;
    print_lines("stderr", STDERR_BYTES);
}
