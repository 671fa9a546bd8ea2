# Finds one flag set that makes zlib, bzip2 and Lua small, and none of them larger than -Os does.
programs:
  zlib:
    source: {debian: zlib}
    build: $CC $CFLAGS -DHAVE_UNISTD_H -I. *.c test/minigzip.c -o program
    run: $PROGRAM < $DATASET
    datasets:
      text: {command: cat *.c}
  bzip2:
    source: {debian: bzip2}
    build: make bzip2
    binary: bzip2
    run: $PROGRAM -c < $DATASET
    datasets:
      text: {command: cat *.c}
  lua:
    source: {debian: lua5.4}
    build: make linux
    binary: src/lua
    run: $PROGRAM -e 'print(#string.rep("ab", 1000):gsub("b", "cd"))'

studies:
  fleet:
    kind: flags
    program: [zlib, bzip2, lua]
    baseline: -Os
    minimize: [code_size]
    max_loss: 0
    search: {rounds: 3, points: 8}
