/* The timed loops for one width of vector. It is included once for each, with these defined:
 * NAME(loop), TARGET, WIDTH in bytes, and CHAINS, which must fit in the registers with two more.
 *
 * A loop over memory takes `count` blocks of BLOCK bytes, and returns the bytes that it moved.
 */
typedef double NAME(doubles) __attribute__((vector_size(WIDTH)));
typedef float NAME(floats) __attribute__((vector_size(WIDTH)));
#define EACH(i, count) _Pragma("GCC unroll 32") for (int i = 0; i < (count); i++)

TARGET static double NAME(triad)(void *data, size_t count) {
    const size_t n = count * BLOCK / 3 / WIDTH / 4 * 4;
    NAME(doubles) *a = data, *b = a + n, *c = b + n;
    for (size_t i = 0; i < n; i += 4) EACH(k, 4) a[i + k] = b[i + k] + 3 * c[i + k];
    return 3.0 * n * WIDTH;
}

/* One stream alone does not fill a core's queues. */
TARGET static double NAME(update)(void *data, size_t count) {
    const size_t n = count * BLOCK / STREAMS / WIDTH;
    NAME(doubles) *a = data;
    for (size_t i = 0; i < n; i += 64 / WIDTH)
        EACH(s, STREAMS) EACH(k, 64 / WIDTH) a[s * n + i + k] += 1;
    return 2.0 * count * BLOCK;
}

TARGET static double NAME(read)(void *data, size_t count) {
    const size_t n = count * BLOCK / STREAMS / WIDTH;
    const volatile NAME(doubles) *a = data;
    for (size_t i = 0; i < n; i += 64 / WIDTH)
        EACH(s, STREAMS) EACH(k, 64 / WIDTH) {
            NAME(doubles) value = a[s * n + i + k];
            (void)value;
        }
    return (double)count * BLOCK;
}

/* Independent chains of multiply-adds hide each other's latency. Returns the operations. */
#define ARITHMETIC(name, Vector, Number)                                \
    TARGET static double NAME(name)(void *data, size_t count) {         \
        Vector *memory = data, chain[CHAINS];                           \
        const Vector zero = {0}, factor = zero + (Number)opaque_half;   \
        EACH(k, CHAINS) chain[k] = factor + (Number)k;                  \
        for (size_t i = 0; i < count; i++)                              \
            EACH(k, CHAINS) chain[k] = chain[k] * factor + factor;      \
        EACH(k, CHAINS) memory[k] = chain[k];                           \
        return 2.0 * count * CHAINS * (WIDTH / sizeof(Number));         \
    }
ARITHMETIC(in_single, NAME(floats), float)
ARITHMETIC(in_double, NAME(doubles), double)

static const Loops NAME(loops) = {NAME(triad), NAME(update), NAME(read), NAME(in_single),
                                  NAME(in_double)};
#undef ARITHMETIC
#undef EACH
#undef NAME
#undef TARGET
#undef WIDTH
#undef CHAINS
