/* libgcov asks the environment where to write only at the exit, when a program may have emptied or
 * overwritten it. This puts the variable back just before, in a list of its own. */
#include <stdio.h>
#include <stdlib.h>

extern char **environ;
static char setting[4096], *list[] = {setting, NULL};

__attribute__((constructor(101))) static void remember(void) {
    const char *folder = getenv("GCOV_PREFIX");
    if (folder) snprintf(setting, sizeof setting, "GCOV_PREFIX=%s", folder);
}

/* libgcov's own destructor has the priority 100, and so comes after this one. */
__attribute__((destructor(101))) static void restore(void) {
    const char *folder = getenv("GCOV_PREFIX");
    if (*setting && !(folder && *folder)) environ = list;
}
