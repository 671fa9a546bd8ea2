// Measures the most that the first visible NVIDIA GPU can move and compute. Bytes are counted as the
// code reads and writes them. Tensor cores and 16-bit arithmetic are not measured.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "ceilings: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

constexpr int BLOCK = 256, CHAINS = 8, LINKS = 4096, PARTS = 16, PASSES = 512;

struct alignas(16) Four {
    float value[4];
};
struct Work {
    Four* data;
    size_t count;
    float half;  // unknown to the compiler
};

__device__ inline size_t thread() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

__global__ void triad(Work work) {
    const size_t i = thread(), n = work.count / 3 / BLOCK * BLOCK;
    Four sum = work.data[n + i];
    const Four other = work.data[2 * n + i];
    for (int k = 0; k < 4; k++) sum.value[k] += work.half * other.value[k];
    work.data[i] = sum;
}

__global__ void update(Work work) {
    Four four = work.data[thread()];
    for (float& value : four.value) value *= work.half;
    work.data[thread()] = four;
}

// One pass over the cache takes about as long as the launch itself, so it makes enough of them for
// a millisecond. __ldcg goes past the level 1 cache.
__global__ void reread(Work work) {
    const unsigned count = unsigned(work.count), stride = count / PARTS / BLOCK * BLOCK;
    float sum = 0;
    for (unsigned pass = 0, i = unsigned(thread()); pass < PASSES; pass++) {
        const float4 four = __ldcg(reinterpret_cast<const float4*>(work.data + i));
        sum += four.x + four.y + four.z + four.w;
        i = i + stride < count ? i + stride : i + stride - count;
    }
    if (sum == -work.half) work.data[0].value[0] = sum;  // never, but the loads must stay
}

template <class Number> __global__ void arithmetic(Work work) {
    const Number half = work.half;
    Number chain[CHAINS], sum = 0;
    for (int k = 0; k < CHAINS; k++) chain[k] = Number(k + threadIdx.x);
#pragma unroll 32
    for (int link = 0; link < LINKS; link++)
        for (Number& value : chain) value = value * half + half;
    for (Number value : chain) sum += value;
    if (sum == -half) work.data[0].value[0] = float(sum);
}

// The best of a few tries, in thousand millions a second.
template <class Enqueue> double rate(double amount, Enqueue enqueue) {
    constexpr int REPEATS = 4;
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    float fastest = 1e30f, milliseconds;
    for (int attempt = 0; attempt < 6; attempt++) {
        check(cudaEventRecord(start, 0));
        for (int repeat = 0; repeat < REPEATS; repeat++) enqueue();
        check(cudaEventRecord(stop, 0));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&milliseconds, start, stop));
        fastest = std::min(fastest, milliseconds);
    }
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    return amount * REPEATS / fastest / 1e6;
}

static double rate(void (*kernel)(Work), Work work, size_t threads, double amount_a_thread) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(unsigned(threads / BLOCK));
    config.blockDim = dim3(BLOCK);
    return rate(threads / BLOCK * BLOCK * amount_a_thread,
                [&] { check(cudaLaunchKernelEx(&config, kernel, work)); });
}

int main() {
    int cache, processors;
    check(cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, 0));
    check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    const size_t bytes = size_t(cache) * 48;
    Work all{nullptr, bytes / sizeof(Four), 0.5f};
    check(cudaMalloc(&all.data, bytes));
    check(cudaMemsetAsync(all.data, 0, bytes, 0));

    const double copied = rate(double(bytes), [&] {
        check(cudaMemcpyAsync(all.data + all.count / 2, all.data, bytes / 2,
                              cudaMemcpyDeviceToDevice, 0));
    });
    const double memory = std::max(copied, rate(triad, all, all.count / 3, 3 * sizeof(Four)));
    const double in_place = std::max(memory, rate(update, all, all.count, 2 * sizeof(Four)));
    // A quarter, as the largest GPUs keep a copy of a line in each half of their cache.
    const Work cached{all.data, std::max<size_t>(cache / 4 / sizeof(Four), BLOCK), all.half};
    const double level2 = rate(reread, cached, cached.count, PASSES * sizeof(Four));
    const size_t threads = size_t(processors) * 16 * BLOCK;
    const double in_single = rate(arithmetic<float>, all, threads, 2.0 * CHAINS * LINKS);
    const double in_double = rate(arithmetic<double>, all, threads, 2.0 * CHAINS * LINKS);
    check(cudaFree(all.data));
    std::printf("memory: %g\nmemory_in_place: %g\nlevel2: %g\nlevel2_size: %d\n", memory, in_place,
                level2, cache);
    std::printf("single: %g\ndouble: %g\n", in_single, in_double);
}
