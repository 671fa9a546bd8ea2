# The programs that the search's prior is measured on. Each builds in seconds, and runs for about a
# tenth of a second on an input that is made from its own files or by a fixed generator.
programs:
  # Compression
  zlib:
    source: {debian: zlib}
    build: $CC $CFLAGS -DHAVE_UNISTD_H -I. *.c test/minigzip.c -o program
    run: $PROGRAM < $DATASET
    datasets:
      text: {command: 'for copy in 1 2 3; do cat *.c *.h ChangeLog; done'}
  bzip2:
    source: {debian: bzip2}
    build: >-
      $CC $CFLAGS blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c
      bzip2.c -o program
    run: $PROGRAM -c < $DATASET
    datasets:
      mixed: {command: 'cat *.c *.h manual.html manual.xml manual.pdf sample1.ref sample2.ref'}
  zopfli:
    source: {debian: zopfli}
    build: $CC $CFLAGS src/zopfli/*.c -lm -o program
    run: $PROGRAM --i6 -c $DATASET
    datasets:
      text: {command: cat src/zopfli/deflate.c}
  # Images, sound and signals
  jbigkit:
    source: {debian: jbigkit}
    build: $CC $CFLAGS -Ilibjbig libjbig/jbig.c libjbig/jbig_ar.c pbmtools/pbmtojbg.c -o program
    run: $PROGRAM < $DATASET
    datasets:
      page: {command: 'printf "P4\n2048 2400\n"; for copy in $(seq 12); do cat libjbig/*.c; done | head -c 614400'}
  gsm:
    source: {debian: libgsm}
    build: $CC $CFLAGS -DNeedFunctionPrototypes=1 -DSASR -Iinc src/*.c -o program
    run: $PROGRAM -l < $DATASET
    datasets:
      sound: {command: 'for copy in $(seq 20); do cat src/*.c; done'}
  kissfft:
    source: {debian: kissfft}
    build: $CC $CFLAGS -I. kiss_fft.c kiss_fftnd.c kiss_fftr.c kiss_fftndr.c tools/fftutil.c -lm -o program
    run: $PROGRAM -n 1309 < $DATASET > /dev/null
    datasets:
      signal: {command: yes AAB | tr '\n' B | head -c 10472000}
  # Parsers
  md4c:
    source: {debian: md4c}
    build: >-
      $CC $CFLAGS -DMD_VERSION_MAJOR=0 -DMD_VERSION_MINOR=0 -DMD_VERSION_RELEASE=0 -Isrc src/*.c
      md2html/*.c -o program
    run: $PROGRAM --github < $DATASET
    datasets:
      text: {command: 'for copy in $(seq 400); do cat README.md CHANGELOG.md test/tables.txt; done'}
  yajl:
    source: {debian: yajl}
    setup: |
      mkdir -p include/yajl
      cp src/api/*.h include/yajl
      sed 's/[$]{[A-Z_]*}/0/' src/api/yajl_version.h.cmake > include/yajl/yajl_version.h
    build: $CC $CFLAGS -Iinclude src/*.c reformatter/json_reformat.c -o program
    run: $PROGRAM -m < $DATASET
    datasets:
      records:
        command: |
          awk 'BEGIN {printf "["; for (i = 0; i < 120000; i++)
            printf "{\"id\": %d, \"name\": \"item\\t%d\", \"at\": [%f, true, null]},\n", i, i * 7919, i / 7
            print "0]"}'
  tinyxml2:
    source: {debian: tinyxml2}
    setup: |
      cat > main.cpp <<'END'
      #include "tinyxml2.h"
      int main(int, char **words) {
        tinyxml2::XMLDocument document;
        if (document.LoadFile(words[1])) return 1;
        document.Print();
      }
      END
    build: $CXX $CXXFLAGS tinyxml2.cpp main.cpp -o program
    run: $PROGRAM $DATASET
    datasets:
      plays: {command: 'for copy in $(seq 25); do sed 1,2d resources/dream.xml; done'}
  # Interpreters and text tools
  tinyscheme:
    source: {debian: tinyscheme}
    build: $CC $CFLAGS -DUSE_DL=0 -DUSE_MATH=1 scheme.c -lm -o program
    run: $PROGRAM $DATASET
    datasets:
      calls:
        command: |
          cat init.scm
          echo '(define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))) (display (fib 22))'
  ed:
    source: {debian: ed}
    build: $CC $CFLAGS -DPROGVERSION='"0"' *.c -o program
    run: $PROGRAM -s < $DATASET
    datasets:
      edits: {command: 'echo a; for copy in $(seq 4); do cat *.c; done; printf ".\n,t0\n,l\nQ\n"'}
  figlet:
    source: {debian: figlet}
    build: $CC $CFLAGS -DTLF_FONTS figlet.c zipio.c crc.c inflate.c utf8.c -o program
    files: [fonts]
    run: $PROGRAM -d "$(dirname $PROGRAM)/fonts" -f standard < $DATASET
    datasets:
      text: {command: cat figfont.txt}
  # Solvers and algorithms
  picosat:
    source: {debian: picosat}
    setup: printf '#define PICOSAT_CC ""\n#define PICOSAT_CFLAGS ""\n#define PICOSAT_VERSION ""\n' > config.h
    build: $CC $CFLAGS -DNDEBUG picosat.c version.c app.c main.c -o program
    # It gives up after this many decisions.
    run: $PROGRAM -l 12000 < $DATASET
    datasets:
      pigeons: &pigeons
        command: |
          awk 'BEGIN {n = 8; print "p cnf", n * (n + 1), n + 1 + n * n * (n + 1) / 2
            for (p = 0; p <= n; p++) {for (h = 1; h <= n; h++) printf "%d ", p * n + h; print 0}
            for (h = 1; h <= n; h++) for (p = 0; p < n; p++) for (q = p + 1; q <= n; q++)
              print -(p * n + h), -(q * n + h), 0}'
  minisat:
    source: {debian: minisat2}
    setup: |
      # Its headers are older than C++11.
      sed -i 's/"PRI/" PRI/g' minisat/*/*
      sed -i 's/friend Lit mkLit(Var var, bool sign = false)/friend Lit mkLit(Var var, bool sign)/;
        s/inline  Lit  mkLit     (Var var, bool sign)/inline Lit mkLit(Var var, bool sign = false)/' minisat/core/SolverTypes.h
    build: $CXX $CXXFLAGS -DNDEBUG -I. minisat/core/*.cc minisat/utils/*.cc -lz -o program
    run: $PROGRAM -verb=0 $DATASET
    exit_codes: [20]
    datasets: {pigeons: *pigeons}
  divsufsort:
    source: {debian: libdivsufsort}
    setup: ./configure
    build: $CC $CFLAGS -DHAVE_CONFIG_H -Iinclude lib/*.c examples/bwt.c -o program
    run: $PROGRAM -b 2 $DATASET -
    datasets:
      text: {command: cat configure aclocal.m4 config/* m4/* lib/*.c Makefile.in */Makefile.in}
  edlib:
    source: {debian: libedlib}
    build: $CXX $CXXFLAGS -Iedlib/include edlib/src/edlib.cpp apps/aligner/aligner.cpp -o program
    run: $PROGRAM -m HW $DATASET $DATASET
    metrics: {own_time: 'Cpu time of searching: (\S+)'}
    datasets:
      genomes: {command: 'cd test_data/Entero*; for n in 60 70; do head -c 25000 mutated_${n}_perc.fasta; echo; done'}
