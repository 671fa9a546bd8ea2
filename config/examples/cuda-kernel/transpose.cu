// Transposes a square matrix through shared memory. TILE, ROWS and PADDING come from the build.
//
// What any kernel under tuning needs: it checks every CUDA call and its own result, exits with a
// status other than 0 if either is wrong, and prints a time taken on the GPU after a warm-up.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

__global__ void transpose(const int* from, int* to, int size) {
    __shared__ int tile[TILE][TILE + PADDING];  // padding spreads a column over the banks
    const int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        if (left + x < size && top + y < size) tile[y][x] = from[(top + y) * size + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        if (top + x < size && left + y < size) to[(left + y) * size + top + x] = tile[x][y];
}

int main(int count, char** words) {
    const int size = count == 2 ? std::atoi(words[1]) : 0, repeats = 100;
    if (size < 1 || size > 40000) {
        std::fprintf(stderr, "usage: transpose SIZE (1 to 40000)\n");
        return 1;
    }
    std::vector<int> matrix(size * size);
    std::iota(matrix.begin(), matrix.end(), 0);
    const size_t bytes = matrix.size() * sizeof(int);

    int *from, *to;
    cudaEvent_t start, stop;
    check(cudaMalloc(&from, bytes));
    check(cudaMalloc(&to, bytes));
    check(cudaMemcpy(from, matrix.data(), bytes, cudaMemcpyHostToDevice));
    check(cudaMemset(to, 0xff, bytes));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));

    const int tiles = (size + TILE - 1) / TILE;
    for (int repeat = -10; repeat < repeats; repeat++) {
        if (repeat == 0) check(cudaEventRecord(start));
        transpose<<<dim3(tiles, tiles), dim3(TILE, ROWS)>>>(from, to, size);
        check(cudaGetLastError());
    }
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, stop));

    check(cudaMemcpy(matrix.data(), to, bytes, cudaMemcpyDeviceToHost));
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            if (matrix[y * size + x] != x * size + y) {
                std::fprintf(stderr, "Wrong value in row %d, column %d.\n", y, x);
                return 1;
            }
    std::printf("seconds: %g\n", milliseconds / 1e3 / repeats);
    std::printf("GB/s: %g\n", 2.0 * bytes * repeats / milliseconds / 1e6);
}
