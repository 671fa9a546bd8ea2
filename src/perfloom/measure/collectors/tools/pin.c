/* Runs a command on some cores, as taskset does where it is installed.
 *
 *     perfloom-pin 4,5 COMMAND...
 */
#include "wrap.h"

#include <sched.h>

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    cpu_set_t set;
    CPU_ZERO(&set);
    for (char *core = strtok(argv[1], ","); core; core = strtok(NULL, ",")) CPU_SET(atoi(core), &set);
    if (sched_setaffinity(0, sizeof set, &set)) fail("pinning to `cores`");
    become(argv + 2);
}
