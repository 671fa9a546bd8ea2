# Tunes Debian's zlib as its configure script builds it, with the work in the shared libz.
programs:
  zlib:
    source: {debian: zlib}
    setup: ./configure
    build: make shared
    binary: minigzipsh
    run: $PROGRAM < $DATASET
    datasets:
      text: {command: 'for copy in 1 2 3; do cat *.c *.h ChangeLog; done'}

studies:
  zlib:
    kind: flags
    program: zlib
    baseline: as-built
    # -O0 should lose by far, which shows that the flags reach the code that is timed.
    candidates: [-O0]
    search: {rounds: 5, points: 10}
