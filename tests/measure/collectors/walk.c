/* walk STEPS STRIDE: one load a step, STRIDE bytes apart, in a region if built with -DREGIONS. */
#include <stdlib.h>
#ifdef REGIONS
#include <papi.h>
#else
#define PAPI_hl_region_begin(name)
#define PAPI_hl_region_end(name)
#endif

enum { SIZE = 1 << 26 };
static char memory[SIZE];

int main(int argc, char **argv) {
    long steps = atol(argv[1]), stride = atol(argv[2]);
    volatile char *cells = memory;
    PAPI_hl_region_begin("all");
    PAPI_hl_region_begin("walk");
    for (long step = 0; step < steps; step++) cells[step * stride % SIZE];
    PAPI_hl_region_end("walk");
    PAPI_hl_region_end("all");
    return 0;
}
