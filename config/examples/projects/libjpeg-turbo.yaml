# Tunes Debian's libjpeg-turbo through CMake, with the work in the shared libjpeg.
programs:
  libjpeg-turbo:
    source: {debian: libjpeg-turbo}
    # The SIMD code is assembly, which needs nasm and which no compiler flag changes.
    setup: cmake -B out -DWITH_SIMD=OFF
    build: cmake --build out --target cjpeg
    binary: out/cjpeg
    run: $PROGRAM -progressive < $DATASET
    datasets:
      # Its test image of 227 by 149 pixels, 100 times from top to bottom.
      tall:
        command: |
          printf 'P6 227 14900 255\n'
          for copy in $(seq 100); do tail -c 101469 testimages/testorig.ppm; done

studies:
  libjpeg-turbo:
    kind: flags
    program: libjpeg-turbo
    baseline: as-built
    # -O0 should lose by far, which shows that the flags reach the code that is timed.
    candidates: [-O0]
    search: {rounds: 5, points: 10}
