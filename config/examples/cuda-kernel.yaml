# Tunes a CUDA kernel of your own: here, the tile and the padding of a matrix transpose.
programs:
  transpose:
    source: config/examples/cuda-kernel
    toolchain: nvcc
    requires: [gpu]
    # CUDA_ARCH is that of the target's GPU, which the machine that builds need not have.
    build: >-
      $NVCC $CFLAGS -arch=$CUDA_ARCH -DTILE=$tile -DROWS=$rows -DPADDING=$padding
      transpose.cu -o program
    build_parameters: [tile, rows, padding]
    run: $PROGRAM $size
    metrics:
      throughput: {pattern: 'GB/s: (\S+)', unit: GB/s}
      kernel_time: {pattern: 'seconds: (\S+)', unit: s}
    # Each element is read once and written once.
    roofline: {bytes: 8 * size**2, seconds: kernel_time, footprint: 8 * size**2}

studies:
  transpose:
    kind: sweep
    program: transpose
    space: {size: [1000, 8192], tile: [16, 32, 64], rows: [4, 8, 16], padding: [0, 1]}
    maximize: [throughput]
    per: [size]
