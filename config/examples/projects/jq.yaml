# Tunes Debian's jq, which autotools and libtool build.
programs:
  jq:
    source: {debian: jq}
    setup: autoreconf -i && ./configure --disable-maintainer-mode --disable-docs --without-oniguruma
    build: make
    binary: jq
    run: $PROGRAM --slurp 'map(. * 7 % 1009 | tostring) | group_by(.) | map(length) | max' $DATASET
    datasets:
      numbers: {command: seq 50000}

studies:
  jq:
    kind: flags
    program: jq
    baseline: as-built
    # -O0 should lose by far, which shows that the flags reach the code that is timed.
    candidates: [-O0]
    search: {rounds: 5, points: 10}
