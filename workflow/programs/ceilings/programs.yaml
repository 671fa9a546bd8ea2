ceilings_cpu:
  description: The most that `threads` cores can move and compute, for a roofline.
  language: c
  build: $CC $CFLAGS -ffp-contract=fast -pthread ceilings.c -o program
  run: $PROGRAM $threads
  defaults: {threads: 1}
  timeout: 300
  metrics: &metrics
    memory: {pattern: '^memory: (\S+)', unit: GB/s}
    memory_in_place: {pattern: '^memory_in_place: (\S+)', unit: GB/s}
    level3: {pattern: '^level3: (\S+)', unit: GB/s, optional: true}
    level2: {pattern: '^level2: (\S+)', unit: GB/s, optional: true}
    level1: {pattern: '^level1: (\S+)', unit: GB/s, optional: true}
    level3_size: {pattern: '^level3_size: (\S+)', unit: bytes, optional: true}
    level2_size: {pattern: '^level2_size: (\S+)', unit: bytes, optional: true}
    level1_size: {pattern: '^level1_size: (\S+)', unit: bytes, optional: true}
    single: {pattern: '^single: (\S+)', unit: GFLOP/s}
    double: {pattern: '^double: (\S+)', unit: GFLOP/s}

ceilings_cuda:
  description: The most that an NVIDIA GPU can move and compute, for a roofline.
  language: cuda
  toolchain: nvcc
  requires: [nvcc, gpu]
  build: $CC $CFLAGS -std=c++17 -arch=$CUDA_ARCH ceilings.cu -o program
  timeout: 300
  metrics: *metrics
