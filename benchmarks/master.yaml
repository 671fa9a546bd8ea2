# The programs of master.py. A `build` starts with the project's own -O level. `train`, `choose`
# and `judge` print the three inputs, and may be followed by the number of bytes to keep.
# A compressor gets source code, a table of numbers and machine code.
inputs:
  source: &source for copy in 1 2 3 4 5 6 7 8 9; do cat $(find . -name '*.[ch]' | sort); done
  table: &table awk 'BEGIN { for (i = 1; i < 200000; i++) printf "%d,%d,node%d,%.3f\n", i, i * 7919 % 10007, i % 37, sin(i) }'
  code: &code cat $(gcc -print-prog-name=cc1) | tail -c +4000000

programs:
  bzip2:
    debian: bzip2
    build: $CC -O2 $CFLAGS blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c -o program
    run: $PROGRAM -c < $DATASET
    train: [*source, 1000000]
    choose: [*table, 2000000]
    judge: [*code, 2000000]
  lua:
    debian: lua5.4
    build: $CC -O2 $CFLAGS -DLUA_USE_POSIX $(ls src/*.c | grep -v luac.c) -o program -lm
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
    build: $CC -O3 $CFLAGS -Ilib lib/*.c $(ls programs/*.c) -DXXH_NAMESPACE=LZ4_ -o program
    run: $PROGRAM -9 -c < $DATASET
    train: [*source, 4000000]
    choose: [*table, 3000000]
    judge: [*code, 5000000]
  jq:
    debian: jq
    setup: >-
      autoreconf -i && ./configure --disable-maintainer-mode --disable-docs --without-oniguruma &&
      make src/builtin.inc src/version.h && sed -n 's/^DEFS = //p' Makefile >defines
    build: $CC -O2 $CFLAGS -w @defines -I. $(ls src/*.c | grep -v inject_errors) -o program -lm -lpthread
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
  cmark:
    debian: cmark
    setup: cmake -B out
    build: $CC -O3 $CFLAGS -DNDEBUG -DCMARK_STATIC_DEFINE -Iout/src $(ls src/*.c) -o program
    run: $PROGRAM < $DATASET
    # A specification, a list of changes, and samples of each construct.
    train: for copy in $(seq 60); do cat test/spec.txt; done
    choose: for copy in $(seq 150); do cat changelog.txt README.md; done
    judge: for copy in $(seq 200); do cat bench/samples/*.md; done
  jsoncpp:
    debian: libjsoncpp
    setup: |
      cat >main.cpp <<'END'
      #include <iostream>
      #include <json/json.h>
      int main() {
          std::ios::sync_with_stdio(false);
          Json::Value root;
          std::cin >> root;
          std::cout << root;
      }
      END
    build: $CC -O3 $CFLAGS -DNDEBUG -Iinclude main.cpp src/lib_json/*.cpp -o program -lstdc++ -lm
    run: $PROGRAM < $DATASET
    # Records, a nested index, and rows of numbers with names.
    train: >-
      awk 'BEGIN { printf "["; for (i = 1; i < 50000; i++)
      printf "{\"id\": %d, \"name\": \"user %d\", \"score\": %.2f, \"tags\": [\"a\", \"b%d\"]},", i, i, i / 7, i % 9;
      print "null]" }'
    choose: >-
      awk 'BEGIN { printf "{"; for (i = 1; i < 50000; i++)
      printf "\"key %d\": {\"owner\": {\"path\": \"/srv/data/%d/file\", \"open\": true}, \"size\": %d},", i * 7919 % 100003, i, i;
      print "\"end\": 0}" }'
    judge: >-
      awk 'BEGIN { printf "["; for (i = 1; i < 40000; i++)
      printf "[%d, %d, [%d, %d, %d], \"line\\n%d\", false, {}],", i, -i, i % 3, i % 5, i % 7, i;
      print "[]]" }'
  qhull:
    debian: qhull
    build: $CC -O3 $CFLAGS -Isrc src/qhull/unix_r.c src/libqhull_r/*.c -o program -lm
    run: $PROGRAM d Qt Fx < $DATASET
    # Delaunay triangulations in two, four and three dimensions.
    train: awk 'BEGIN { print 2; print n = 40000; while (n--) print rand(), rand() }'
    choose: awk 'BEGIN { print 4; print n = 2000; while (n--) print rand(), rand(), rand(), rand() }'
    judge: awk 'BEGIN { print 3; print n = 12000; while (n--) print rand(), rand(), rand() }'
  giflib:
    debian: giflib
    build: >-
      $CC -O2 $CFLAGS gif2rgb.c getarg.c qprintf.c quantize.c dgif_lib.c egif_lib.c gif_err.c
      gif_hash.c gifalloc.c openbsd-reallocarray.c -o program
    run: $PROGRAM -1 -s 2000 1500 < $DATASET
    # The bytes of source code, of a gradient and of machine code, as pixels to reduce and encode.
    train: ['for copy in $(seq 60); do cat *.c; done', 9000000]
    choose: >-
      LC_ALL=C awk 'BEGIN { for (i = 0; i < 3000000; i++)
      printf "%c%c%c", 1 + i % 2000 / 8 + 4 * rand(), 1 + i / 12000, 128 + 100 * sin(i % 2000 / 90) }'
    judge: [*code, 9000000]
