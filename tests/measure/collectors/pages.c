/* Touches 1,000 fresh pages in each of three threads: the first, one that ends, and one that is
 * still running at the end. With an argument, it also forks. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t touched;

static void *touch(void *stays) {
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(0, 1000 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 1000 * page, MADV_NOHUGEPAGE);
    for (int i = 0; i < 1000; i++) memory[i * page] = 1;
    if (stays) pthread_barrier_wait(&touched);
    while (stays) pause();
    return 0;
}

int main(int argc, char **argv) {
    pthread_t ends, stays;
    if (argc > 1 && (fork() == 0 || wait(0) < 0)) return 0;
    pthread_barrier_init(&touched, 0, 2);
    pthread_create(&ends, 0, touch, 0);
    pthread_create(&stays, 0, touch, &stays);
    touch(0);
    pthread_join(ends, 0);
    pthread_barrier_wait(&touched);
    return 0;
}
