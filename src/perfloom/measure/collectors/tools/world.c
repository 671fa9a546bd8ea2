/* Preloaded into each rank, to end a run whose ranks have not found each other.
 *
 * An MPI library that does not speak the launcher's protocol (PMI) starts each process as a world
 * of one. Each then solves the whole problem, and the run looks like any other.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* MPI_COMM_WORLD in MPICH and in the libraries that share its ABI. */
#define MPICH_WORLD 0x44000000

/* A library that came by dlopen, as under Python, is seen only from the code that called us. */
static void *find(const char *name, void *caller) {
    Dl_info from;
    void *found = dlsym(RTLD_NEXT, name), *handle;
    if (!found && dladdr(caller, &from) && (handle = dlopen(from.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
        found = dlsym(handle, name);
    return found;
}

static int checked(int status, void *caller) {
    const char *asked = getenv("ranks");
    void *ask = find("PMPI_Comm_size", caller);
    /* The program may hold a copy of this variable, which is then the one in use. */
    void *open_mpi = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    if (!open_mpi) open_mpi = find("ompi_mpi_comm_world", caller);
    int size = 0;
    if (status || !asked || !ask) return status;
    if (open_mpi) ((int (*)(void *, int *))ask)(open_mpi, &size);
    else if (find("MPIR_Dup_fn", caller)) ((int (*)(int, int *))ask)(MPICH_WORLD, &size);
    if (size != 1 || atoi(asked) < 2) return status;
    fprintf(stderr,
            "perfloom: each of the %s ranks started alone, as rank 0 of 1, because the launcher "
            "lacks the MPI library's PMI. Name one from `srun --mpi=list` in `launcher_options`, "
            "such as --mpi=pmi2, or use the library's own mpirun.\n",
            asked);
    _exit(1);
}

#define WATCH(name, parameters, arguments)                                \
    int name parameters {                                                 \
        void *caller = __builtin_return_address(0);                       \
        int(*real) parameters = (int(*) parameters)find(#name, caller);   \
        return checked(real arguments, caller);                           \
    }

/* Open MPI's Fortran library calls the names with a P. */
WATCH(MPI_Init, (int *count, char ***words), (count, words))
WATCH(PMPI_Init, (int *count, char ***words), (count, words))
WATCH(MPI_Init_thread, (int *count, char ***words, int want, int *got), (count, words, want, got))
WATCH(PMPI_Init_thread, (int *count, char ***words, int want, int *got), (count, words, want, got))
