# Tunes Debian's lz4 through its Meson build.
programs:
  lz4:
    source: {debian: lz4}
    setup: meson setup out contrib/meson -Dprograms=true
    build: meson compile -C out
    binary: out/meson/programs/lz4
    run: $PROGRAM -9 -c < $DATASET
    datasets:
      text: {command: 'for copy in 1 2 3 4; do cat lib/*.[ch] programs/*.[ch] tests/*.c; done'}

studies:
  lz4:
    kind: flags
    program: lz4
    baseline: as-built
    # -O0 should lose by far, which shows that the flags reach the code that is timed.
    candidates: [-O0]
    search: {rounds: 5, points: 10}
