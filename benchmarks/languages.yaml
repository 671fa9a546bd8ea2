# The programs of languages.py, from Debian's sources and with their own builds. It is a whole config:
#     perfloom run benchmarks/languages.yaml
# Debian: gfortran libx11-dev libopenmpi-dev openmpi-bin
programs:
  xfoil:
    source: {debian: xfoil}
    build: >-
      cp plotlib/config.make.gfortranDP plotlib/config.make && make -C plotlib &&
      make -C bin -f Makefile_gfortran xfoil INSTALLCMD=: FC='gfortran -std=legacy'
    binary: bin/xfoil
    # It prints each iteration's residual, which is rounding alone near the end. The polar is its result.
    run: $PROGRAM < $DATASET > /dev/null
    check: {files: polar, tolerance: 1.0e-3}
    datasets:
      train: {command: "printf 'PLOP\\nG\\n\\nNACA 2412\\nOPER\\nVISC 1e6\\nITER 80\\nPACC\\npolar\\n\\nASEQ 0 8 0.5\\n\\nQUIT\\n'"}
      measure: {command: "printf 'PLOP\\nG\\n\\nNACA 0012\\nOPER\\nVISC 3e6\\nITER 80\\nPACC\\npolar\\n\\nASEQ 0 8 0.5\\n\\nQUIT\\n'"}
      unseen: {command: "printf 'PLOP\\nG\\n\\nNACA 4415\\nOPER\\nVISC 2e6\\nITER 80\\nPACC\\npolar\\n\\nASEQ 0 7 0.5\\n\\nQUIT\\n'"}

  lzip:
    source: {debian: lzip}
    setup: ./configure
    build: make
    binary: lzip
    test: make check
    run: $PROGRAM -c < $DATASET
    datasets:
      train: {command: "cat *.cc *.h doc/*.texi"}
      measure: {command: "awk 'BEGIN { for (i = 1; i < 20000; i++) print i, i * 7919 % 10007, sin(i) }'"}
      unseen: {command: "cat doc/*.info COPYING; seq 1 7 200000"}

  mrbayes:
    source: {debian: mrbayes}
    setup: ./configure --with-mpi --without-beagle --without-readline
    build: make -j2
    binary: src/mb
    # Its screen has the time that is left. The sampled parameters are its result.
    run: $PROGRAM $DATASET > /dev/null
    check: {files: [out.run1.p, out.run2.p], tolerance: 1.0e-6}
    datasets:
      train:
        command: |
          cat examples/primates.nex
          echo 'begin mrbayes; set autoclose=yes seed=1 swapseed=1; lset nst=6 rates=gamma;
          mcmc ngen=3000 nchains=2 file=out; end;'
      measure:
        command: |
          cat examples/primates.nex
          echo 'begin mrbayes; set autoclose=yes seed=2 swapseed=2; lset nst=2 rates=invgamma;
          mcmc ngen=3000 nchains=2 file=out; end;'
      unseen:
        command: |
          sed '/begin mrbayes/I,$d' examples/replicase.nex
          echo 'begin mrbayes; set autoclose=yes seed=3 swapseed=3; lset nst=6 rates=gamma;
          mcmc ngen=3000 nchains=2 file=out; end;'

studies:
  xfoil: &study
    kind: flags
    program: xfoil
    baseline: as-built
    train: [train]
    hold_out: [unseen]
    budget: 3m
  lzip: {<<: *study, program: lzip, toolchain: [gcc, clang], budget: 2m}
  mrbayes: {<<: *study, program: mrbayes, parameters: {ranks: 2}, budget: 5m}
