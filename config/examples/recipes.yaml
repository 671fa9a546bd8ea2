# Five minutes for Debian's bzip2: both compilers, LTO, a profile and BOLT.
programs:
  bzip2:
    source: {debian: bzip2}
    build: make bzip2
    binary: bzip2
    run: $PROGRAM -c < $DATASET
    datasets:
      source: {command: 'cat *.c *.h manual.html manual.xml'}
      mixed: {command: 'cat manual.ps sample1.ref sample2.ref'}
      numbers: {command: seq 300000}

studies:
  bzip2:
    kind: flags
    program: bzip2
    baseline: as-built
    toolchain: [gcc, clang]
    train: source
    hold_out: numbers
    budget: 5m
