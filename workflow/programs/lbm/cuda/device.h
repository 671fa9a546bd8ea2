// CUDA's resources, with every call checked: a launch that failed would look very fast.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "../common/options.h"

inline void check_cuda(cudaError_t error, const char* call) {
    if (error == cudaSuccess) return;
    const char* remedy = "";
    if (error == cudaErrorMemoryAllocation) remedy = " Lower size or precision, or free the GPU.";
    if (error == cudaErrorNoKernelImageForDevice) remedy = " Set arch to that of this GPU.";
    char driver[96];
    std::snprintf(driver, sizeof driver,
                  " It needs an NVIDIA GPU, with a driver for CUDA %d.%d or newer.",
                  CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver ||
        error == cudaErrorCallRequiresNewerDriver)
        remedy = driver;
    fail("%.*s failed: %s.%s", int(std::strcspn(call, "(")), call, cudaGetErrorString(error),
         remedy);
}
#define CHECK(call) check_cuda(call, #call)

template <class T> class DeviceArray {
  public:
    T* data;
    explicit DeviceArray(size_t length) { CHECK(cudaMalloc(&data, length * sizeof(T))); }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { CHECK(cudaFree(data)); }
};

class Stream {
  public:
    cudaStream_t handle;

    Stream() {
        CHECK(cudaStreamCreate(&handle));
        CHECK(cudaEventCreate(&start));
        CHECK(cudaEventCreate(&stop));
    }
    Stream(const Stream&) = delete;
    ~Stream() {
        CHECK(cudaEventDestroy(start));
        CHECK(cudaEventDestroy(stop));
        CHECK(cudaStreamDestroy(handle));
    }

    // The GPU's own time for what `enqueue` submits.
    template <class Enqueue> double seconds(Enqueue enqueue) {
        CHECK(cudaEventRecord(start, handle));
        enqueue();
        CHECK(cudaEventRecord(stop, handle));
        CHECK(cudaEventSynchronize(stop));
        float milliseconds;
        CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
        return milliseconds / 1e3;
    }

  private:
    cudaEvent_t start, stop;
};

// Launches recorded once and replayed with one call, which spares small grids the host's overhead.
class Graph {
  public:
    template <class Enqueue> Graph(const Stream& stream, Enqueue enqueue) : stream(stream.handle) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream.handle, cudaStreamCaptureModeGlobal));
        enqueue();
        CHECK(cudaStreamEndCapture(stream.handle, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
        CHECK(cudaGraphDestroy(graph));
        CHECK(cudaGraphUpload(executable, stream.handle));
    }
    Graph(const Graph&) = delete;
    ~Graph() { CHECK(cudaGraphExecDestroy(executable)); }

    void launch() const { CHECK(cudaGraphLaunch(executable, stream)); }

  private:
    cudaStream_t stream;
    cudaGraphExec_t executable;
};

inline double level2_bytes() {
    int bytes;
    CHECK(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, 0));
    return bytes;
}

// The best of ten device-to-device copies, far larger than the cache. Bytes read and written both
// count.
inline double measure_bandwidth(double cache_bytes) {
    const size_t bytes = size_t(32 * cache_bytes), copies = 4;
    const DeviceArray<char> from(bytes), to(bytes);
    Stream stream;
    CHECK(cudaMemsetAsync(from.data, 1, bytes, stream.handle));
    double fastest = INFINITY;
    for (int repeat = 0; repeat < 10; repeat++)
        fastest = std::min(fastest, stream.seconds([&] {
            for (size_t copy = 0; copy < copies; copy++)
                CHECK(cudaMemcpyAsync(to.data, from.data, bytes, cudaMemcpyDeviceToDevice,
                                      stream.handle));
        }));
    return 2.0 * bytes * copies / fastest;
}
