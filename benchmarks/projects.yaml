# The projects of projects.py, by their Debian source packages. `input` prints an input for a $SEED.
# `takes_spaces: false` marks a project whose own build fails or differs in a folder with a space in its path.
inputs:
  table: &table >-
    awk -v s=$SEED 'BEGIN { srand(s); for (i = 1; i < 60000; i++)
    printf "%d,%d,node%d,%.3f\n", i, i * (7919 + s) % 10007, 37 * rand(), sin(i / s) }'
  long_table: &long_table >-
    awk -v s=$SEED 'BEGIN { srand(s); for (i = 1; i < 400000; i++)
    printf "%d,%d,node%d,%.3f\n", i, i * (7919 + s) % 10007, 37 * rand(), sin(i / s) }'
  prose: &prose >-
    awk -v s=$SEED 'BEGIN { srand(s); for (i = 1; i < 40000; i++)
    printf "# Part %d\n\nSome *words* and `code %d`, with [a link](/page/%d).\n\n- one\n- two %d\n\n",
    i, 99 * rand(), i, s }'
  photo: &photo >-
    awk -v s=$SEED 'BEGIN { srand(s); print "P6\n1200 900\n255"; for (i = 0; i < 1080000; i++)
    printf "%c%c%c", 1 + i % 1200 / 6 + 20 * rand(), 1 + i / 4800, 128 + 100 * sin(i % 1200 / 40 / s) }'
  sound: &sound >-
    awk -v s=$SEED 'BEGIN { srand(s); for (i = 0; i < 1200000; i++)
    printf "%c%c", 1 + 250 * rand(), 60 + 30 * sin(i / 9 / s) + 20 * sin(i / 50) }'
  formula: &formula >-
    awk -v s=$SEED 'BEGIN { srand(s); print "p cnf 400 1720"; for (i = 0; i < 1720; i++) {
    for (k = 0; k < 3; k++) printf "%d ", (1 + int(400 * rand())) * (rand() < 0.5 ? -1 : 1); print 0 } }'
  lua: &lua |
    cat <<END
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    local words = {}
    for i = 1, 60000 do words[i] = tostring(i * (7919 + $SEED) % 10007) .. "x" end
    table.sort(words)
    print(fib(28 + $SEED % 2), #table.concat(words):gsub("1", "one"))
    END
  count: &count >-
    $PROGRAM -F, '{ n[$3] += $2; if ($4 ~ /^-0/) m++ } END { print n["node7"], m }' $DATASET

projects:
  bzip2:
    kind: make
    build: make bzip2
    binary: bzip2
    test: make test
    run: $PROGRAM -c < $DATASET
    input: *table
  lz4:
    kind: make
    build: make -C programs lz4
    binary: programs/lz4
    test: programs/lz4 -c NEWS | programs/lz4 -d | cmp - NEWS
    run: $PROGRAM -9 -c < $DATASET
    input: *table
  lua5.4:
    kind: make, static library
    build: make linux
    binary: src/lua
    test: make test
    run: $PROGRAM $DATASET
    input: *lua
  luajit:
    kind: make, assembly, generators
    build: make BUILDMODE=static
    binary: src/luajit
    run: $PROGRAM -joff $DATASET
    input: *lua
  giflib:
    kind: make, static library
    build: make gif2rgb gifbuild gifclrmp gifecho giffilter giffix gifinto gifsponge giftext giftool gifwedge
    binary: gif2rgb
    test: make -C tests
    run: $PROGRAM -1 -s 1000 3000 < $DATASET
    input: *long_table
  xxhash:
    kind: make
    build: make xxhsum
    binary: xxhsum
    test: make check
    run: $PROGRAM -H0 $(yes $DATASET | head -n 40)
    input: *long_table
  zopfli:
    kind: make
    build: make zopfli
    binary: zopfli
    run: head -c 60000 $DATASET >part; $PROGRAM --i5 -c part
    input: *table
  original-awk:
    kind: make, generators
    build: make
    binary: a.out
    run: *count
    input: *long_table
  libdeflate:
    kind: make, dispatch by CPU
    build: make gzip
    binary: gzip
    test: ./gzip -c NEWS.md | gzip -d | cmp - NEWS.md
    run: $PROGRAM -9 -c < $DATASET
    input: *table
  ncompress:
    kind: make
    build: make
    binary: compress
    test: make check
    run: $PROGRAM -c < $DATASET
    input: *long_table
  figlet:
    kind: make, data beside
    build: make
    binary: figlet
    test: make check
    run: head -n 8000 $DATASET | $PROGRAM -d fonts -w 200
    input: *table
  scdoc:
    kind: make, static program
    build: make scdoc
    binary: scdoc
    test: make check
    run: SOURCE_DATE_EPOCH=0 $PROGRAM < $DATASET
    input: >-
      awk -v s=$SEED 'BEGIN { print "page(1)\n"; for (i = 1; i < 40000; i++)
      printf "# PART %d\n\nSome *bold* and _underlined_ words %d\n\n- one\n- two\n\n", i, s }'
  libgsm:
    kind: make
    build: make
    binary: bin/toast
    test: make addtst
    run: $PROGRAM -l -c < $DATASET
    input: *sound
  jbigkit:
    kind: make, static library
    build: make
    binary: pbmtools/pbmtojbg
    test: make test
    run: $PROGRAM < $DATASET
    input: >-
      awk -v s=$SEED 'BEGIN { srand(s); print "P4\n4000 3000"; for (i = 0; i < 1500000; i++)
      printf "%c", rand() < 0.1 ? 1 + 254 * rand() : 255 }'
  tcc:
    kind: configure, a compiler
    setup: ./configure
    build: make tcc
    binary: tcc
    run: $PROGRAM -c -xc $DATASET -o out.o && cksum < out.o
    input: >-
      awk -v s=$SEED 'BEGIN { for (i = 1; i < 40000; i++)
      printf "int f%d(int *a, int n) { int t = %d; while (n--) t += a[n] * %d; return t; }\n", i, s, i }'
    takes_spaces: false
  lzip:
    kind: configure, C++
    setup: ./configure
    build: make
    binary: lzip
    test: make check
    run: head -c 400000 $DATASET | $PROGRAM -c
    input: *table
  picosat:
    kind: configure, generated header
    setup: ./configure.sh
    build: make picosat
    binary: picosat
    run: $PROGRAM -l 10000 $DATASET
    input: *formula
  discount:
    kind: configure, generators
    setup: ./configure.sh
    build: make
    binary: markdown
    test: make test
    run: $PROGRAM < $DATASET
    input: *prose
    takes_spaces: false
  mawk:
    kind: autoconf, generators
    setup: ./configure
    build: make
    binary: mawk
    test: make check
    run: *count
    input: *long_table
  dash:
    kind: automake, generators
    setup: ./configure
    build: make
    binary: src/dash
    run: $PROGRAM $DATASET
    input: >-
      echo "i=0 t=$SEED"'; while [ $i -lt 60000 ]; do i=$((i + 1)); w=n$i;
      case $w in *7) t=$((t + ${#w})) ;; esac; done; echo $t'
  libyaml:
    kind: libtool, shared library
    setup: ./bootstrap && ./configure --disable-static
    build: make -C src && make -C tests run-parser
    binary: tests/run-parser
    test: make check
    run: $PROGRAM $DATASET
    input: >-
      awk -v s=$SEED 'BEGIN { for (i = 1; i < 80000; i++)
      printf "- name: item %d\n  tags: [a, \"b %d\"]\n  size: {x: %d}\n", i, s, i * s }'
    takes_spaces: false
  wavpack:
    kind: libtool, shared library, assembly
    setup: ./configure --disable-static
    build: make
    binary: cli/wavpack
    run: $PROGRAM -q -y -hh -x1 --raw-pcm=44100,16,1 - -o - < $DATASET
    input: *sound
    takes_spaces: false
  cmark:
    kind: CMake and Ninja
    setup: cmake -G Ninja -B out -DCMAKE_BUILD_TYPE=Release -DCMARK_SHARED=OFF
    build: cmake --build out
    binary: out/src/cmark
    test: ctest --test-dir out -R 'html_normalization|smartpunct|regression'
    run: $PROGRAM < $DATASET
    input: *prose
  md4c:
    kind: CMake, shared libraries
    setup: cmake -B out -DCMAKE_BUILD_TYPE=Release
    build: cmake --build out
    binary: out/md2html/md2html
    test: python3 test/spec_tests.py -s test/tables.txt -p 'out/md2html/md2html --ftables'
    run: $PROGRAM $DATASET
    input: *prose
  yajl:
    kind: CMake
    setup: cmake -B out -DCMAKE_BUILD_TYPE=Release
    build: cmake --build out --target json_reformat yajl_test
    binary: out/reformatter/json_reformat
    test: cd test/parsing && ./run_tests.sh ../../out/test/parsing/yajl_test
    run: $PROGRAM < $DATASET
    input: >-
      awk -v s=$SEED 'BEGIN { printf "["; for (i = 1; i < 150000; i++)
      printf "{\"id\": %d, \"name\": \"user %d\", \"tags\": [true, %.2f]},", i, s, i / 7; print "null]" }'
    takes_spaces: false
  libjpeg-turbo:
    kind: CMake and Ninja, shared library, assembly
    setup: cmake -G Ninja -B out -DCMAKE_BUILD_TYPE=Release -DENABLE_STATIC=OFF -DWITH_TURBOJPEG=OFF
    build: ninja -C out cjpeg md5cmp
    binary: out/cjpeg
    test: ctest --test-dir out -R '^cjpeg-shared-(rgb-islow|422-ifast-opt)'
    run: $PROGRAM -progressive -quality 98 < $DATASET
    input: *photo
    takes_spaces: false
  fribidi:
    kind: Meson, shared library, generators
    setup: meson setup out --buildtype=release -Ddocs=false
    build: meson compile -C out
    binary: out/bin/fribidi
    test: meson test -C out
    run: $PROGRAM --nopad < $DATASET
    input: *prose
  tinyxml2:
    kind: Meson, C++, shared library
    setup: meson setup out --buildtype=release
    build: ninja -C out
    binary: out/xmltest
    test: meson test -C out
    run: $PROGRAM $DATASET | grep -v time=
    input: >-
      awk -v s=$SEED 'BEGIN { print "<all>"; for (i = 1; i < 150000; i++)
      printf "<item id=\"%d\"><name>n &amp; %d</name></item>\n", i, s; print "</all>" }'
  sqlite3:
    kind: autoconf, libtool, generators, a plugin
    setup: ./configure --disable-tcl --disable-readline --disable-static
    build: make sqlite3 libsqlite3.la && cc -O2 -shared -fPIC -I. ext/misc/rot13.c -o rot.so
    binary: sqlite3
    run: $PROGRAM < $DATASET
    input: |
      cat <<END
      .load ./rot
      create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)
        select i, i * (7919 + $SEED) % 10007 as k, rot13('name' || i) as name from n;
      create index by_k on t(k);
      select count(*), max(a.name) from t a join t b on a.i = b.k where a.name like '%$SEED%';
      END
    budget: 10m
    takes_spaces: false
  cadical:
    kind: configure, C++
    setup: ./configure
    build: make cadical
    binary: build/cadical
    run: $PROGRAM -q -c 8000 $DATASET
    input: *formula
    budget: 10m
    takes_spaces: false
  libwebp:
    kind: libtool, shared libraries, dispatch by CPU
    setup: ./autogen.sh && ./configure --disable-png --disable-jpeg --disable-tiff --disable-gif --disable-gl
    build: make
    binary: examples/cwebp
    run: $PROGRAM -quiet -o - -- $DATASET
    input: *photo
    budget: 10m
    takes_spaces: false
