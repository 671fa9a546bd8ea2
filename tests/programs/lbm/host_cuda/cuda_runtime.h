// Enough of the CUDA runtime to run a .cu file on the host, one block and one thread at a time.
//
// Time is modelled: a launch takes $LAUNCH_SECONDS and a nanosecond a thread, and copies move
// 100 GB/s. The cache has $CACHE_BYTES. Call number $FAIL_CALL fails, and $COUNT_CALLS names a file
// for the number of calls.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx, blockDim;

#define CUDART_VERSION 11080

enum cudaError_t {
    cudaSuccess,
    cudaErrorMemoryAllocation,
    cudaErrorNoKernelImageForDevice,
    cudaErrorNoDevice,
    cudaErrorInsufficientDriver,
    cudaErrorCallRequiresNewerDriver,
    cudaErrorUnknown,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
struct alignas(16) float4 { float x, y, z, w; };
inline float4 __ldcg(const float4* at) { return *at; }
enum { cudaStreamCaptureModeGlobal, cudaDevAttrL2CacheSize, cudaDevAttrMultiProcessorCount };

using cudaStream_t = int;
using cudaEvent_t = double*;
using cudaGraph_t = std::vector<std::function<void()>>*;
using cudaGraphExec_t = cudaGraph_t;

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

namespace host {

inline double setting(const char* name, double otherwise) {
    return getenv(name) ? atof(getenv(name)) : otherwise;
}

inline double clock, waited_until;
inline cudaGraph_t capture;

inline struct Calls {
    int count = 0;
    ~Calls() {
        if (!getenv("COUNT_CALLS")) return;
        FILE* file = fopen(getenv("COUNT_CALLS"), "w");
        fprintf(file, "%d", count);
        fclose(file);
    }
} calls;

template <class Body> cudaError_t call(Body body, cudaError_t failure = cudaErrorUnknown) {
    if (++calls.count == setting("FAIL_CALL", 0)) return failure;
    body();
    return cudaSuccess;
}

// Waiting for a stream that is being captured is an error on a GPU too.
inline cudaError_t wait() {
    return capture ? cudaErrorUnknown : call([] {
        usleep(useconds_t((clock - waited_until) * 1e6));
        waited_until = clock;
    });
}

// Blocks run in a scattered order, since a GPU promises none.
inline void run_blocks(dim3 blocks, dim3 threads, const std::function<void()>& kernel) {
    const uint64_t count = uint64_t{blocks.x} * blocks.y * blocks.z;
    blockDim = threads;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t block = (i + 1) * 1000003 % count;
        blockIdx = dim3(block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y);
        for (threadIdx.x = 0; threadIdx.x < threads.x; threadIdx.x++) kernel();
    }
    clock += setting("LAUNCH_SECONDS", 2e-6) + 1e-9 * count * threads.x;
}

}  // namespace host

// clang-format off
inline const char* cudaGetErrorString(cudaError_t error) { return error == cudaErrorMemoryAllocation ? "out of memory" : "unknown error"; }
inline cudaError_t cudaSetDevice(int) { return host::call([] {}); }
inline cudaError_t cudaDeviceGetAttribute(int* value, int which, int) { return host::call([=] { *value = which == cudaDevAttrL2CacheSize ? int(host::setting("CACHE_BYTES", 4096)) : 1; }); }
inline cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int) { return host::call([=] { snprintf(text, length, "0000:3B:00.0"); }); }
inline cudaError_t cudaFree(void* memory) { return host::call([=] { free(memory); }); }
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) { return host::call([=] { memset(to, value, bytes); }); }
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t) { return host::call([=] { memcpy(to, from, bytes), host::clock += 2 * bytes / 100e9; }); }
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return host::call([=] { *stream = 1; }); }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return host::call([] {}); }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return host::wait(); }
inline cudaError_t cudaEventCreate(cudaEvent_t* event) { return host::call([=] { *event = new double; }); }
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return host::call([=] { delete event; }); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) { return host::call([=] { *event = host::clock; }); }
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return host::wait(); }
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) { return host::call([=] { *milliseconds = float((*to - *from) * 1e3); }); }
inline cudaError_t cudaStreamBeginCapture(cudaStream_t, int) { return host::call([] { host::capture = new std::vector<std::function<void()>>; }); }
inline cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) { return host::call([=] { *graph = host::capture, host::capture = nullptr; }); }
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* copy, cudaGraph_t graph, int) { return host::call([=] { *copy = new auto(*graph); }); }
inline cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t) { return host::call([] {}); }
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) { return host::call([=] { for (auto& launch : *graph) launch(); }); }
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return host::call([=] { delete graph; }); }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }
// clang-format on

// Exactly as large as asked, for AddressSanitizer, and full of NaNs.
template <class T> cudaError_t cudaMalloc(T** memory, size_t bytes) {
    const auto allocate = [=] {
        if (posix_memalign(reinterpret_cast<void**>(memory), 256, bytes)) abort();
        memset(*memory, 0xff, bytes);
    };
    return host::call(allocate, cudaErrorMemoryAllocation);
}

template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               Argument argument) {
    const dim3 blocks = config->gridDim, threads = config->blockDim;
    if (threads.x > 1024 || blocks.y > 65535 || blocks.z > 65535) return cudaErrorUnknown;
    const auto launch = [=] { host::run_blocks(blocks, threads, [&] { kernel(argument); }); };
    return host::call([&] { host::capture ? host::capture->push_back(launch) : launch(); });
}
