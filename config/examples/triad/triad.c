/* The triad, a[i] = b[i] + 3 * c[i], on SIZE doubles. It prints the seconds of its median pass. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { PASSES = 9 };

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    const long size = count == 2 ? atol(words[1]) : 0;
    double *a = size > 0 ? malloc(3 * size * sizeof *a) : NULL, seconds[PASSES];
    if (!a) {
        fputs("usage: triad SIZE, which must fit in memory\n", stderr);
        return 1;
    }
    double *b = a + size, *c = b + size;
#pragma omp parallel for
    for (long i = 0; i < size; i++) a[i] = 0, b[i] = 1, c[i] = 2;
    for (int pass = 0; pass < PASSES; pass++) {
        const double start = omp_get_wtime();
#pragma omp parallel for
        for (long i = 0; i < size; i++) a[i] = b[i] + 3 * c[i];
        seconds[pass] = omp_get_wtime() - start;
    }
    qsort(seconds, PASSES, sizeof *seconds, by_value);
    printf("seconds: %g\n", seconds[PASSES / 2]);
    return a[size - 1] != 7;
}
