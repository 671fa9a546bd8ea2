# The programs of expert.py. `train`, `choose` and `judge` print the three inputs,
# and may be followed by the number of bytes to keep.
# A compressor gets source code, a table of numbers and machine code.
inputs:
  source: &source for copy in 1 2 3 4 5 6 7 8 9; do cat $(find . -name '*.[ch]' | sort); done
  table: &table awk 'BEGIN { for (i = 1; i < 200000; i++) printf "%d,%d,node%d,%.3f\n", i, i * 7919 % 10007, i % 37, sin(i) }'
  code: &code cat $(gcc -print-prog-name=cc1) | tail -c +4000000

programs:
  zlib:
    debian: zlib
    build: $CC $CFLAGS -DHAVE_UNISTD_H -I. *.c test/minigzip.c -o program
    run: $PROGRAM < $DATASET
    train: [*source, 3000000]
    choose: [*table, 2500000]
    judge: [*code, 3000000]
  bzip2:
    debian: bzip2
    build: $CC $CFLAGS blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c -o program
    run: $PROGRAM -c < $DATASET
    train: [*source, 1000000]
    choose: [*table, 2000000]
    judge: [*code, 2000000]
  lua:
    debian: lua5.4
    build: $CC $CFLAGS -DLUA_USE_POSIX $(ls src/*.c | grep -v luac.c) -o program -lm
    run: $PROGRAM $DATASET
    # Calls, sorting and strings.
    train: |
      cat <<'END'
      local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
      local words, counts, sum = {}, {}, 0.0
      for i = 1, 40000 do words[i] = tostring(i * 7919 % 10007) .. "x" end
      table.sort(words)
      for i, word in ipairs(words) do counts[word] = (counts[word] or 0) + 1; sum = sum + i / 3 end
      print(fib(29), #table.concat(words):gsub("1", "one"), sum)
      END
    # Arithmetic on arrays.
    choose: |
      cat <<'END'
      local n, a, b, c = 170, {}, {}, {}
      for i = 1, n do a[i], b[i], c[i] = {}, {}, {}
        for j = 1, n do a[i][j], b[i][j] = (i - j) / n, (i + j) / n end end
      for i = 1, n do for j = 1, n do local s = 0
        for k = 1, n do s = s + a[i][k] * b[k][j] end c[i][j] = s end end
      local sieve, primes = {}, 0
      for i = 2, 1000000 do sieve[i] = true end
      for i = 2, 1000000 do if sieve[i] then primes = primes + 1
        for j = i * i, 1000000, i do sieve[j] = false end end end
      print(c[7][9], primes)
      END
    # Objects, closures and garbage.
    judge: |
      cat <<'END'
      local Node = {}; Node.__index = Node
      local function tree(depth)
        if depth == 0 then return setmetatable({}, Node) end
        return setmetatable({left = tree(depth - 1), right = tree(depth - 1)}, Node)
      end
      function Node:walk(visit) visit(self); if self.left then self.left:walk(visit); self.right:walk(visit) end end
      local seen = 0
      for round = 1, 60 do tree(12):walk(function() seen = seen + round % 3 end) end
      print(seen)
      END
  lz4:
    debian: lz4
    build: $CC $CFLAGS -Ilib lib/*.c $(ls programs/*.c) -DXXH_NAMESPACE=LZ4_ -o program
    run: $PROGRAM -9 -c < $DATASET
    train: [*source, 4000000]
    choose: [*table, 3000000]
    judge: [*code, 5000000]
  jq:
    debian: jq
    setup: >-
      autoreconf -i && ./configure --disable-maintainer-mode --disable-docs --without-oniguruma &&
      make src/builtin.inc src/version.h && sed -n 's/^DEFS = //p' Makefile >defines
    build: $CC $CFLAGS -w @defines -I. $(ls src/*.c | grep -v inject_errors) -o program -lm -lpthread
    run: $PROGRAM -n -f $DATASET
    # Objects, parsing and printing.
    train: >-
      echo '[range(8000) | {id: ., name: "n\(.)", tags: [. % 7, . % 11]}] | tojson | fromjson
      | map(select(.tags[0] > 2) | .id + (.name | length)) | add'
    # Sorting and grouping.
    choose: echo '[range(60000) | . * 7 % 1009 | tostring] | group_by(.) | map(length) | max'
    # Recursion and arithmetic.
    judge: >-
      echo 'def fib: if . < 2 then . else (. - 1 | fib) + (. - 2 | fib) end;
      (25 | fib) + reduce range(100000) as $i (0; . + $i % 13)'
