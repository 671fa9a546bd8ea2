# Tunes Debian's bzip2, whose Makefile names its own compiler and flags.
programs:
  bzip2:
    source: {debian: bzip2}
    build: make bzip2
    binary: bzip2
    run: $PROGRAM -c < $DATASET
    datasets:
      mixed: {command: 'cat *.c *.h manual.html manual.xml manual.pdf sample1.ref sample2.ref'}

studies:
  bzip2:
    kind: flags
    program: bzip2
    baseline: as-built
    # -O0 should lose by far, which shows that the flags reach the code that is timed.
    candidates: [-O0]
    search: {rounds: 5, points: 10}
