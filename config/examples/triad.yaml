# Holds a kernel of your own to the machine's limits: here, a plain triad.
programs:
  triad:
    source: config/examples/triad
    build: $CC $CFLAGS -fopenmp triad.c -o program
    run: OMP_PROC_BIND=spread $PROGRAM $size
    metrics:
      kernel_time: {pattern: 'seconds: (\S+)', unit: s}
    # A multiply and an add for each element, which reads two doubles and writes one.
    roofline: {operations: 2 * size, bytes: 24 * size, seconds: kernel_time}

studies:
  triad:
    kind: sweep
    program: triad
    flags: -O3 -march=native
    space: {size: [40000000], threads: [1, 2]}
    minimize: [kernel_time]
    per: [threads]
