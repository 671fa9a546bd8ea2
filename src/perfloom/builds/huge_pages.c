/* Asks the kernel for transparent huge pages for a program's heap and its zeroed data. It is linked
 * into the program, and compiled with -DWITH_<allocator>. A kernel without them ignores it. */
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#define HUGE_PAGE ((uintptr_t)2 << 20)

static void advise(uintptr_t start, uintptr_t end) {
    start = (start + HUGE_PAGE - 1) & -HUGE_PAGE;
    end &= -HUGE_PAGE;
    if (start < end) madvise((void *)start, end - start, MADV_HUGEPAGE);
}

#if defined(WITH_jemalloc)
const char *malloc_conf = "thp:always,metadata_thp:auto";
static void prepare_heap(void) {}

#elif defined(WITH_mimalloc)
#include <mimalloc.h>
static void prepare_heap(void) { mi_option_set(mi_option_large_os_pages, 1); }

#else
/* glibc's own setting for this is read only from the environment. */
#include <errno.h>
#include <malloc.h>
#include <unistd.h>
extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
extern void *__curbrk;
static uintptr_t heap_start, heap_end;

/* Whole mappings, as the kernel cannot grow one that advice has split. */
__attribute__((noinline)) static void *grown(void *block, size_t size) {
    int error = errno;
    uintptr_t end = (uintptr_t)__curbrk, page = (uintptr_t)getpagesize(), at = (uintptr_t)block;
    __atomic_store_n(&heap_end, end, __ATOMIC_RELAXED);
    if (heap_start) advise(heap_start, end);
    if (block && size >= HUGE_PAGE && (at < heap_start || at > end))
        madvise((void *)(at & -page), (at & (page - 1)) + malloc_usable_size(block), MADV_HUGEPAGE);
    errno = error;
    return block;
}

static inline void *advised(void *block, size_t size) {
    int has_grown = (uintptr_t)__curbrk != __atomic_load_n(&heap_end, __ATOMIC_RELAXED);
    return __builtin_expect(has_grown || size >= HUGE_PAGE, 0) ? grown(block, size) : block;
}

void *malloc(size_t size) { return advised(__libc_malloc(size), size); }
void *calloc(size_t count, size_t size) { return advised(__libc_calloc(count, size), count * size); }
void *realloc(void *block, size_t size) { return advised(__libc_realloc(block, size), size); }

static void prepare_heap(void) {
    /* The heap grows by many huge pages at once, and holds the largest blocks that glibc lets it. */
    mallopt(M_TOP_PAD, 32 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    heap_start = (uintptr_t)malloc(1);
    grown(NULL, 0);
    /* Never used: it makes the next block start in the first huge page. */
    void *volatile padding = malloc(-heap_start & (HUGE_PAGE - 1));
    (void)padding;
}
#endif

extern char __bss_start[], _end[];

static void start(void) {
    advise((uintptr_t)__bss_start, (uintptr_t)_end);
    prepare_heap();
}

/* Before any library's constructor allocates. */
__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = start;
