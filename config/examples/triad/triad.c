/* The triad, a[i] = b[i] + 3 * c[i], on SIZE doubles. Like STREAM, it prints its best pass. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    const long size = count == 2 ? atol(words[1]) : 0;
    double *a = size > 0 ? malloc(3 * size * sizeof *a) : NULL, best = 1e9;
    if (!a) {
        fputs("usage: triad SIZE, which must fit in memory\n", stderr);
        return 1;
    }
    double *b = a + size, *c = b + size;
#pragma omp parallel for
    for (long i = 0; i < size; i++) a[i] = 0, b[i] = 1, c[i] = 2;
    for (int pass = 0; pass < 10; pass++) {
        const double start = omp_get_wtime();
#pragma omp parallel for
        for (long i = 0; i < size; i++) a[i] = b[i] + 3 * c[i];
        const double seconds = omp_get_wtime() - start;
        if (seconds < best) best = seconds;
    }
    printf("seconds: %g\n", best);
    return a[size - 1] != 7;
}
