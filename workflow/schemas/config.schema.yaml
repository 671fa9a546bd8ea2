$defs:
  BenchStudy:
    additionalProperties: false
    description: Tells whether revisions, toolchains, flags or commands are better
      or worse than the first.
    properties:
      minimize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to minimise. Several objectives give a Pareto front.
        title: Minimize
      maximize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to maximise.
        title: Maximize
      lead:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The objective that decides the answer. Default: the first one
          written.'
        title: Lead
      program:
        description: The program to study.
        title: Program
        type: string
      toolchain:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'What builds it. Default: the program''s. A flags study takes
          a list, such as `[gcc, clang]`,

          whose first builds the baseline.'
        title: Toolchain
      target:
        default: local
        description: Where it runs.
        title: Target
        type: string
      datasets:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Which of the program''s datasets to measure. Default: all but
          `train` and `hold_out`.'
        title: Datasets
      samples:
        anyOf:
        - maximum: 1000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'Samples of every variant. Default: as many as a sure verdict
          takes, within the `budget`, from

          3 to 1,600.'
        title: Samples
      series:
        default: ''
        description: A label for the samples. Change it to measure everything afresh.
        title: Series
        type: string
      optional:
        default: false
        description: Skip the study, with the reason, if a tool or a device is missing.
        title: Optional
        type: boolean
      kind:
        const: bench
        title: Kind
        type: string
      variants:
        additionalProperties:
          $ref: '#/$defs/Variant'
        description: The variants by name. The first is the reference.
        maxProperties: 100
        minProperties: 2
        title: Variants
        type: object
      threshold:
        anyOf:
        - maximum: 1000
          minimum: 0
          type: number
        - type: 'null'
        default: null
        description: 'In percent. A change counts only if it is certainly larger than
          this. Default: 5, or 2 for a

          server.'
        title: Threshold
      budget:
        anyOf:
        - type: number
        - type: string
        default: 30
        description: The most time to take samples for. The builds are not counted,
          and `samples` overrules it.
        title: Budget
      turns:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: 'Run each variant together with the reference on one core, and
          compare their CPU times. That

          is far more precise, but only for programs that can safely run twice at
          once. Default: only for

          a server, as each has a port and a folder of its own.'
        title: Turns
      functions:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: 'Name the functions whose time changed. Default: for the variants
          that have a `rev`.'
        title: Functions
      warm_up:
        default: 1
        description: Runs of each variant that come first, and do not count.
        maximum: 1000
        minimum: 0
        title: Warm Up
        type: integer
      parameters:
        additionalProperties:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
        default: {}
        description: Fixed values for the program's parameters.
        title: Parameters
        type: object
    required:
    - program
    - kind
    - variants
    title: BenchStudy
    type: object
  BisectStudy:
    additionalProperties: false
    description: Finds the commits that made a program slower or larger, and the functions
      that changed.
    properties:
      minimize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to minimise. Several objectives give a Pareto front.
        title: Minimize
      maximize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to maximise.
        title: Maximize
      lead:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The objective that decides the answer. Default: the first one
          written.'
        title: Lead
      program:
        description: The program to study.
        title: Program
        type: string
      toolchain:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'What builds it. Default: the program''s. A flags study takes
          a list, such as `[gcc, clang]`,

          whose first builds the baseline.'
        title: Toolchain
      target:
        default: local
        description: Where it runs.
        title: Target
        type: string
      datasets:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Which of the program''s datasets to measure. Default: all but
          `train` and `hold_out`.'
        title: Datasets
      samples:
        default: null
        description: Not for this kind, which takes as many as each step needs.
        title: Samples
        type: 'null'
      series:
        default: ''
        description: A label for the samples. Change it to measure everything afresh.
        title: Series
        type: string
      optional:
        default: false
        description: Skip the study, with the reason, if a tool or a device is missing.
        title: Optional
        type: boolean
      kind:
        const: bisect
        title: Kind
        type: string
      good:
        description: 'A commit, tag or branch from before the change, in the local
          git repository that the

          program''s source is in.'
        pattern: ^[^-]
        title: Good
        type: string
      bad:
        default: HEAD
        description: One from after it.
        pattern: ^[^-]
        title: Bad
        type: string
      threshold:
        default: 1.5
        description: In percent. A commit is named if it adds more than this, and
          certainly over half of it.
        maximum: 1000
        minimum: 0
        title: Threshold
        type: number
      budget:
        anyOf:
        - type: number
        - type: string
        default: 600
        description: The most time for builds and samples. If it runs out, a larger
          one goes on from there.
        title: Budget
      turns:
        default: true
        description: 'Run two commits at once on one core, and compare their CPU times,
          where that works. Set it to

          false for a program that must never run twice at once.'
        title: Turns
        type: boolean
      parameters:
        additionalProperties:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
        default: {}
        description: Fixed values for the program's parameters.
        title: Parameters
        type: object
    required:
    - program
    - kind
    - good
    title: BisectStudy
    type: object
  Cache:
    additionalProperties: false
    properties:
      size:
        description: Bytes.
        exclusiveMaximum: 2147483648
        exclusiveMinimum: 0
        title: Size
        type: integer
      ways:
        default: 8
        description: Associativity.
        exclusiveMinimum: 0
        title: Ways
        type: integer
      line:
        default: 64
        description: Bytes in a line.
        enum:
        - 32
        - 64
        - 128
        - 256
        title: Line
        type: integer
    required:
    - size
    title: Cache
    type: object
  Caches:
    additionalProperties: false
    properties:
      instruction:
        $ref: '#/$defs/Cache'
        default:
          size: 32768
          ways: 8
          line: 64
        description: The first-level instruction cache.
      data:
        $ref: '#/$defs/Cache'
        default:
          size: 32768
          ways: 8
          line: 64
        description: The first-level data cache.
      last:
        $ref: '#/$defs/Cache'
        default:
          size: 8388608
          ways: 16
          line: 64
        description: The last-level cache, whose events are reported as level 3.
    title: Caches
    type: object
  Check:
    additionalProperties: false
    description: What a right run is, besides the words `stdout` and `exit`.
    properties:
      files:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Compare these files with the baseline's, in place of standard
          output.
        title: Files
      tolerance:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: 'Numbers in the output may differ from the baseline''s by this
          much: relatively, or

          absolutely where they are below 1. Alone, it covers the text files that
          a run writes too.'
        title: Tolerance
      command:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'A command that succeeds after a right run. It runs untimed in
          the run''s folder, with

          standard output in the file `$OUTPUT`.'
        title: Command
    title: Check
    type: object
  Compilers:
    additionalProperties: false
    description: 'Compilers. Built in: `gcc`, `clang`, `nvcc`, `mpi`, and names such
      as `clang-22`.'
    properties:
      cc:
        default: gcc
        description: The C compiler, `$CC`.
        title: Cc
        type: string
      cxx:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The C++ compiler, `$CXX`. Default: the one that goes with `cc`.'
        title: Cxx
      fc:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The Fortran compiler, `$FC`. Default: the one that goes with
          `cc`.'
        title: Fc
      flags:
        default: ''
        description: Flags that every build needs, such as `-static` or `--sysroot`.
        title: Flags
        type: string
    title: Compilers
    type: object
  CountersStudy:
    additionalProperties: false
    description: Collects time, hardware counters and energy at every point of a space.
    properties:
      launcher:
        default: auto
        description: 'What starts the ranks: `mpirun`, `srun`, `none`, or a command
          such as

          `aprun -n $ranks -d $threads`, to which the program is appended. `auto`
          is `none` without a

          `ranks` or `nodes` parameter, else `srun` in a Slurm job, and elsewhere
          the `mpirun` that goes

          with the toolchain.'
        minLength: 1
        title: Launcher
        type: string
      launcher_options:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: More arguments for `mpirun` or `srun`, such as `--mpi=pmi2` or
          `[--hostfile, /etc/nodes]`.
        title: Launcher Options
      collector:
        default: auto
        description: 'What counts the events. `auto` takes the one that really counts
          the most of them on the

          target, and simulates with `cachegrind` only where no hardware event counts.'
        enum:
        - auto
        - perf
        - papi
        - cachegrind
        title: Collector
        type: string
      events:
        anyOf:
        - items:
            type: string
          maxItems: 256
          type: array
        - type: string
        default:
        - PAPI_TOT_CYC
        - PAPI_TOT_INS
        - PAPI_LD_INS
        - PAPI_SR_INS
        - PAPI_L1_DCM
        - PAPI_BR_INS
        - PAPI_BR_MSP
        description: 'PAPI presets, perf''s portable names (`page-faults`), or native
          events (`r01c2`,

          `cpu/event=0x3c/`, `mem_load_retired.l1_miss`, `native:l1d_cache`). `mummi`
          stands for the 44

          presets of MuMMI''s training sets. With none, only time and energy are measured.'
        title: Events
      registers:
        anyOf:
        - minimum: 2
          type: integer
        - type: 'null'
        default: null
        description: 'The most hardware events in one run, cycles included. By default,
          what fits is found by

          trial on the target.'
        title: Registers
      regions:
        default: false
        description: 'The program marks regions with PAPI''s high-level API: count
          inside those, each on its own

          and together, instead of over the whole process.'
        title: Regions
        type: boolean
      caches:
        $ref: '#/$defs/Caches'
        default:
          instruction:
            line: 64
            size: 32768
            ways: 8
          data:
            line: 64
            size: 32768
            ways: 8
          last:
            line: 64
            size: 8388608
            ways: 16
        description: The caches that `cachegrind` simulates, whatever the target has.
      pin:
        default: true
        description: Bind each rank to its own cores, and each OpenMP thread to one
          of them.
        title: Pin
        type: boolean
      oversubscribe:
        default: false
        description: Allow points with more ranks × threads than the target has CPUs.
          They run unpinned.
        title: Oversubscribe
        type: boolean
      space:
        additionalProperties:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
        default: {}
        description: Each parameter's values. Booleans reach commands as 1 and 0.
        title: Space
        type: object
      where:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A condition that points must meet, in Python's syntax, such as
          `size % block == 0`.
        title: Where
      flags:
        default: -O3
        description: The compiler flags.
        title: Flags
        type: string
      warm_up:
        default: true
        description: Run each point once before its samples. A program that warms
          itself up needs no such run.
        title: Warm Up
        type: boolean
      program:
        description: The program to study.
        title: Program
        type: string
      toolchain:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'What builds it. Default: the program''s. A flags study takes
          a list, such as `[gcc, clang]`,

          whose first builds the baseline.'
        title: Toolchain
      target:
        default: local
        description: Where it runs.
        title: Target
        type: string
      datasets:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Which of the program''s datasets to measure. Default: all but
          `train` and `hold_out`.'
        title: Datasets
      samples:
        anyOf:
        - maximum: 1000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'Samples of every point. Default: up to 5 in a sweep and 3 otherwise,
          and fewer for a point

          that is clearly behind.'
        title: Samples
      series:
        default: ''
        description: A label for the samples. Change it to measure everything afresh.
        title: Series
        type: string
      optional:
        default: false
        description: Skip the study, with the reason, if a tool or a device is missing.
        title: Optional
        type: boolean
      kind:
        const: counters
        title: Kind
        type: string
    required:
    - program
    - kind
    title: CountersStudy
    type: object
  Dataset:
    additionalProperties: false
    description: A program's input, `$DATASET`. Plain text stands for `path`.
    properties:
      path:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A file or a folder.
        title: Path
      command:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A command that prints the dataset. It runs once, in a copy of
          the source.
        title: Command
    title: Dataset
    type: object
  FlagChoices:
    additionalProperties: false
    description: Changes to the flags that a study draws from the installed compiler.
    properties:
      add:
        anyOf:
        - items:
            type: string
          maxItems: 1000
          type: array
        - type: string
        default: []
        description: More flags to try, known as safe or not. The flags of one entry
          are tried together.
        title: Add
      exclude:
        anyOf:
        - items:
            type: string
          maxItems: 1000
          type: array
        - type: string
        default: []
        description: 'Flags never to try, as names or globs: `-flto`, `unroll-loops`,
          `-march=*`, `-Wl,*`. It

          also takes the name of a lever or an allocator, such as `huge_pages` or
          `mimalloc`.'
        title: Exclude
      pin:
        anyOf:
        - items:
            type: string
          maxItems: 1000
          type: array
        - type: string
        default: []
        description: Flags that every proposal has, and that the search never overrides.
        title: Pin
      unsafe:
        default: false
        description: 'Also try flags that change the program''s meaning or ABI, such
          as `-ffast-math`, and let a

          winner lose hardening, unwind tables, debug information or symbols, or need
          a newer glibc.'
        title: Unsafe
        type: boolean
    title: FlagChoices
    type: object
  FlagSearch:
    additionalProperties: false
    description: How many flag sets a study tries, and how they are chosen.
    properties:
      strategy:
        default: model
        description: '`model` learns from the rounds so far; `random` ignores them.'
        enum:
        - model
        - random
        title: Strategy
        type: string
      rounds:
        default: 10
        description: Rounds of proposals. Raising it later costs only the new rounds.
        maximum: 200
        minimum: 0
        title: Rounds
        type: integer
      points:
        default: 10
        description: Points a round.
        maximum: 1000
        minimum: 1
        title: Points
        type: integer
      prior:
        default: true
        description: 'Start from what each flag did to other programs: those that
          perfloom comes with a table of,

          and those of `learn_from`.'
        title: Prior
        type: boolean
    title: FlagSearch
    type: object
  FlagsStudy:
    additionalProperties: false
    description: Finds the compiler flags that serve a program best.
    properties:
      launcher:
        default: auto
        description: 'What starts the ranks: `mpirun`, `srun`, `none`, or a command
          such as

          `aprun -n $ranks -d $threads`, to which the program is appended. `auto`
          is `none` without a

          `ranks` or `nodes` parameter, else `srun` in a Slurm job, and elsewhere
          the `mpirun` that goes

          with the toolchain.'
        minLength: 1
        title: Launcher
        type: string
      launcher_options:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: More arguments for `mpirun` or `srun`, such as `--mpi=pmi2` or
          `[--hostfile, /etc/nodes]`.
        title: Launcher Options
      minimize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to minimise. Several objectives give a Pareto front.
        title: Minimize
      maximize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to maximise.
        title: Maximize
      lead:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The objective that decides the answer. Default: the first one
          written.'
        title: Lead
      program:
        anyOf:
        - type: string
        - items:
            type: string
          maxItems: 200
          minItems: 1
          type: array
        description: The program to study, or a list of them to find one flag set
          for all.
        title: Program
      toolchain:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'What builds it. Default: the program''s. A flags study takes
          a list, such as `[gcc, clang]`,

          whose first builds the baseline.'
        title: Toolchain
      target:
        default: local
        description: Where it runs.
        title: Target
        type: string
      datasets:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Which of the program''s datasets to measure. Default: all but
          `train` and `hold_out`.'
        title: Datasets
      samples:
        anyOf:
        - maximum: 1000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'Samples of every point. Default: up to 5 in a sweep and 3 otherwise,
          and fewer for a point

          that is clearly behind.'
        title: Samples
      series:
        default: ''
        description: A label for the samples. Change it to measure everything afresh.
        title: Series
        type: string
      optional:
        default: false
        description: Skip the study, with the reason, if a tool or a device is missing.
        title: Optional
        type: boolean
      kind:
        const: flags
        title: Kind
        type: string
      max_loss:
        anyOf:
        - maximum: 1000
          minimum: 0
          type: number
        - type: 'null'
        default: null
        description: 'A build that is surely worse than the baseline by more than
          this, in percent of the leading

          objective, on any measured or held-out input, cannot win. Default: 2. With
          several programs, a

          limit that you give also steers the search, and holds for each one''s estimate.'
        title: Max Loss
      max_memory:
        default: 25
        description: 'A build whose peak memory is larger than the baseline''s by
          more than this, in percent, and by

          more than 32 MB, cannot win.'
        maximum: 1000
        minimum: 0
        title: Max Memory
        type: number
      at_most:
        additionalProperties:
          anyOf:
          - type: number
          - pattern: ^\s*\d+(\.\d+)?\s*%\s*$
            type: string
        default: {}
        description: 'Limits that a winner must keep, by metric: a number, or a share
          of the baseline''s value, as

          in `{p99: 110%}`. They apply to the median on each input.'
        title: At Most
        type: object
      at_least:
        additionalProperties:
          anyOf:
          - type: number
          - pattern: ^\s*\d+(\.\d+)?\s*%\s*$
            type: string
        default: {}
        description: 'Likewise, for a metric that must not fall, as in `{requests_a_second:
          50000}`.'
        title: At Least
        type: object
      cpu:
        default: as-built
        description: 'The CPUs that the winner must run on. `as-built`: all that the
          baseline runs on. `native`:

          those like the target''s. Or a compiler''s name for one, such as `x86-64-v3`
          or `cortex-a72`.'
        pattern: ^\w[\w.+-]*$
        title: Cpu
        type: string
      baseline:
        default: -O3
        description: The flags to beat. Every proposal starts from them. `as-built`
          means the project's own.
        title: Baseline
        type: string
      candidates:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Whole flag strings that are always tried. With `rounds: 0`,
          nothing else is.'
        title: Candidates
      train:
        anyOf:
        - type: boolean
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Datasets whose runs make a profile, which switches on PGO and
          BOLT. `true` takes those that

          would be measured. Where that leaves no input to judge a profile on, the
          last third are kept for

          that.'
        title: Train
      hold_out:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Datasets that are never run before the search is over. Their
          gain is reported apart.
        title: Hold Out
      budget:
        anyOf:
        - type: number
        - type: string
        - type: 'null'
        default: null
        description: The study's whole wall time, such as `5m`, in place of `search.rounds`.
        title: Budget
      search:
        $ref: '#/$defs/FlagSearch'
        default:
          strategy: model
          rounds: 10
          points: 10
          prior: true
        description: How many flag sets to propose, and how.
      space:
        $ref: '#/$defs/FlagChoices'
        default:
          add: []
          exclude: []
          pin: []
          unsafe: false
        description: Changes to the flags that are searched.
      parameters:
        additionalProperties:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
        default: {}
        description: 'Values for the program''s parameters. A list is tuned together
          with the recipe, and its first

          value is the baseline''s, as in `{ranks: [1, 2], threads: [1, 2], pin: [true,
          false]}`.'
        title: Parameters
        type: object
      where:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A condition that the tuned `parameters` must meet, such as `ranks
          * threads <= 8`.
        title: Where
      learn_from:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Flags studies, their folders, or CSV tables of `workload`, `flags`
          and `speedup`. The few

          flag sets that together served those best are tried first.'
        title: Learn From
      learn_sets:
        default: 3
        description: How many such sets.
        maximum: 50
        minimum: 1
        title: Learn Sets
        type: integer
      finalists:
        default: 2
        description: How many of the best flag sets are reduced and confirmed. On
          a `budget`, one is.
        maximum: 10
        minimum: 1
        title: Finalists
        type: integer
      confirm:
        anyOf:
        - maximum: 1000
          minimum: 8
          type: integer
        - type: 'null'
        default: null
        description: 'Fresh samples of each finalist, from which the reported gain
          comes. Default: 12, doubled up

          to 384 until the interval is narrow enough, or what the `budget` leaves
          time for.'
        title: Confirm
      turns:
        default: true
        description: 'Where a search''s timings are noisy, also run two builds at
          once on one core, to rank them

          precisely. Set it to false for a program that must never run twice at once.'
        title: Turns
        type: boolean
      reduce:
        default: true
        description: After a search, shrink the finalists and the failures to the
          flags that matter.
        title: Reduce
        type: boolean
    required:
    - program
    - kind
    title: FlagsStudy
    type: object
  ImportStudy:
    additionalProperties: false
    description: Results from another tool, analysed like those that perfloom measures.
    properties:
      kind:
        const: import
        title: Kind
        type: string
      format:
        anyOf:
        - enum:
          - csv
          - hyperfine
          - google_benchmark
          - pytest_benchmark
          - nsight
          - likwid
          - reframe
          - ck
          - mummi
          - mlups
          - kernel_tuner
          - t4
          - perf
          - papi
          type: string
        - type: 'null'
        default: null
        description: 'What wrote the results. docs/reference/formats.md has each format.
          Default: told from the

          file.'
        title: Format
      path:
        description: 'The file, which may be gzipped. For `ck`, `perf`, `papi`, `likwid`
          and `reframe` it may be a

          folder.'
        minLength: 1
        title: Path
        type: string
      optional:
        default: false
        description: Skip the study, with the reason, if `path` does not exist.
        title: Optional
        type: boolean
      minimize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to minimise. With neither this nor `maximize`, the format
          chooses.
        title: Minimize
      maximize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to maximise.
        title: Maximize
      per:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        - type: 'null'
        default: null
        description: 'Parameters that define the problem: one best point for each.
          Default: by format.'
        title: Per
      baseline:
        anyOf:
        - type: string
        - additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
          type: object
        - type: 'null'
        default: null
        description: 'The row that gains are relative to: its flags, or its values
          of some columns.

          Default for flags: `-O3`, or else the highest plain level in the file.'
        title: Baseline
      select:
        additionalProperties:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
        default: {}
        description: 'Keep only the rows with these values, such as `{program: zlib,
          flags: [-O2, -O3]}`.'
        title: Select
        type: object
      parameters:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        - type: 'null'
        default: null
        description: '`csv`: the columns that were set rather than measured. Default:
          inferred.'
        title: Parameters
      counters:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        - type: 'null'
        default: null
        description: '`csv`: the columns of event counts or rates. Default: inferred
          from their names.

          `perf` and `papi`: the events that were asked for, so that missing ones
          are named.'
        title: Counters
      ignore:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: '`csv`: columns to leave out.'
        title: Ignore
      decimal:
        anyOf:
        - enum:
          - .
          - ','
          type: string
        - type: 'null'
        default: null
        description: In a CSV file, the decimal mark, needed only if the file leaves
          it open, as `1,234` does.
        title: Decimal
      encoding:
        default: utf-8
        description: The text encoding, such as `cp1252` or `utf-16`.
        title: Encoding
        type: string
      bandwidth:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: '`mlups`: the card''s memory bandwidth in GB/s, for each row''s
          share of the roofline.'
        title: Bandwidth
      cache:
        anyOf:
        - minimum: 0
          type: number
        - type: 'null'
        default: null
        description: '`mlups`: the card''s last-level cache in MiB, by default 4.
          A grid that fits in it gets no

          roofline share.'
        title: Cache
      credit:
        default: ''
        description: Who measured the data, and its licence. Shown in the report.
        title: Credit
        type: string
    required:
    - kind
    - path
    title: ImportStudy
    type: object
  Metric:
    additionalProperties: false
    description: A number that the program prints. Plain text stands for `pattern`.
    properties:
      pattern:
        description: A regular expression with one group, tried on each line. The
          last match counts.
        title: Pattern
        type: string
      unit:
        default: ''
        description: The unit, for tables and axes.
        title: Unit
        type: string
      optional:
        default: false
        description: A run that does not print it leaves the metric empty instead
          of failing.
        title: Optional
        type: boolean
    required:
    - pattern
    title: Metric
    type: object
  Model:
    additionalProperties: false
    description: A model of one or more columns of a study. Column names match in
      any letter case.
    properties:
      study:
        anyOf:
        - items:
            type: string
          minItems: 1
          type: array
        - type: string
        description: The study to learn from, or several with the same origin.
        title: Study
      predict:
        anyOf:
        - items:
            type: string
          minItems: 1
          type: array
        - type: string
        description: 'The responses: metrics such as `time` or `power`, or columns
          of an imported table.'
        title: Predict
      features:
        anyOf:
        - items:
            type: string
          minItems: 1
          type: array
        - type: string
        - type: 'null'
        default: null
        description: 'What to predict from; `*` in a name matches any text. Default:
          the parameters and counters,

          without those that give a response away.'
        title: Features
      ignore:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Columns to leave out of the features; `*` in a name matches any
          text.
        title: Ignore
      hold_out:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Score on values of this column (or combinations of several)
          that the model never saw.

          Default: on points that it never saw.'
        title: Hold Out
      frequency:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The column with the clock frequency, for the `physical` and `mummi`
          families.
        title: Frequency
      voltage:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The column with the supply voltage, for the `physical` family.
        title: Voltage
      scale:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        - type: 'null'
        default: null
        description: 'The columns that count ranks, threads or cores, for Amdahl''s
          law. Default: by their names.'
        title: Scale
      families:
        anyOf:
        - items:
            enum:
            - mean
            - mummi
            - physical
            - ridge
            - scaling
            - trees
            - boosting
            - gaussian
            - hybrid
            type: string
          minItems: 1
          type: array
        - enum:
          - mean
          - mummi
          - physical
          - ridge
          - scaling
          - trees
          - boosting
          - gaussian
          - hybrid
          type: string
        - type: 'null'
        default: null
        description: 'The families that `auto` chooses among. Default: all that suit
          the data.'
        title: Families
      what_if:
        default: 20
        description: The what-if table cuts each counter by this many percent.
        exclusiveMinimum: 0
        maximum: 100
        title: What If
        type: number
      new_rows:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A CSV file with a column for each feature, whose rows are to
          be predicted.
        title: New Rows
      unmeasured:
        default: false
        description: Predict the points of the study's space that were not measured.
        title: Unmeasured
        type: boolean
      space:
        additionalProperties:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            minItems: 1
            type: array
          - anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
        default: {}
        description: 'Values to predict for in place of the study''s own, such as
          `{ranks: [64, 128]}`.'
        title: Space
        type: object
      recommend:
        anyOf:
        - items:
            enum:
            - time
            - energy
            - time_under_cap
            - least
            - most
            type: string
          type: array
        - enum:
          - time
          - energy
          - time_under_cap
          - least
          - most
          type: string
        - type: 'null'
        default: null
        description: 'Which configurations to name: least `time`, least `energy`,
          `time_under_cap`, or the `least`

          or `most` of the first response. Default: all that the responses and the
          study allow.'
        title: Recommend
      power_cap:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: The most power allowed for `time_under_cap`, in the unit of the
          power response.
        title: Power Cap
      per:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        - type: 'null'
        default: null
        description: 'Columns that define the problem: one recommendation for each.
          Default: the study''s `per`.'
        title: Per
    required:
    - study
    - predict
    title: Model
    type: object
  Program:
    additionalProperties: false
    description: A program. Commands run under `sh -eu`, and values reach them as
      environment variables.
    properties:
      description:
        default: ''
        description: What it is.
        title: Description
        type: string
      source:
        anyOf:
        - $ref: '#/$defs/Source'
        - type: string
        - type: 'null'
        default: null
        description: Where its files come from. A program that is installed on the
          target needs none.
      setup:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A command that runs once for each toolchain, before the builds,
          such as `./configure`.
        title: Setup
      build:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The command that makes the binary: the project''s own, such
          as `make`, or a compiler line with

          `$CC` and `$CFLAGS`. A program that is built already needs none.'
        title: Build
      wrapper:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: 'Whether a wrapper stands in for the compilers, and adds the
          flags after the project''s own.

          Default: yes, unless `build` passes `$CFLAGS` itself or a sweep names no
          flags or toolchain.'
        title: Wrapper
      exempt:
        anyOf:
        - items:
            minLength: 1
            type: string
          type: array
        - minLength: 1
          type: string
        default: []
        description: Patterns of source files that the wrapper adds no flags to, such
          as `crypto/*.c`.
        title: Exempt
      binary:
        default: program
        description: What the build makes. With no `source`, the path of a built program.
        title: Binary
        type: string
      files:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Files or folders of the build that a run needs. Its shared libraries,
          its plugins and the

          data that it is seen to open come along by themselves.'
        title: Files
      language:
        anyOf:
        - enum:
          - c
          - c++
          - fortran
          - cuda
          type: string
        - type: 'null'
        default: null
        description: 'Which compiler''s flags are tuned. Default: by `build` and the
          source''s file names.'
        title: Language
      toolchain:
        default: gcc
        description: The toolchain of studies that name none.
        title: Toolchain
        type: string
      build_parameters:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: The parameters that the build reads. The others change only the
          run, and share a build.
        title: Build Parameters
      defaults:
        additionalProperties:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
        default: {}
        description: Values for the parameters that a study's space leaves out.
        title: Defaults
        type: object
      run:
        default: $PROGRAM
        description: 'The command that runs it. Only `$PROGRAM` is timed, or the whole
          command without one. With

          `serve`, it is the load: a fixed amount of work for the server at `$PORT`.'
        title: Run
        type: string
      serve:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'For a server: the command that starts it on `$PORT`, before
          each run. Its `cpu_time` during

          the load is then the default objective, and `time` is the load''s.'
        title: Serve
      ready:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'A command that succeeds once the server can take the load. It
          is tried again and again.

          Default: wait until the server listens on `$PORT`.'
        title: Ready
      stop:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'A command that makes the server end. Default: send it SIGTERM.'
        title: Stop
      test:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The project''s tests, such as `make check`. They run in the
          build''s folder, and a flags study

          stops if its baseline fails them. A build that fails them cannot win.'
        title: Test
      datasets:
        additionalProperties:
          anyOf:
          - $ref: '#/$defs/Dataset'
          - type: string
        default: {}
        description: Inputs by name. Every point runs on each.
        title: Datasets
        type: object
      metrics:
        additionalProperties:
          anyOf:
          - $ref: '#/$defs/Metric'
          - type: string
        default: {}
        description: Numbers to read from standard output, by name.
        title: Metrics
        type: object
      roofline:
        anyOf:
        - $ref: '#/$defs/Roofline'
        - type: 'null'
        default: null
        description: Its operations and bytes. A sweep or a counters study then says
          which limit binds it.
      check:
        anyOf:
        - enum:
          - stdout
          - exit
          type: string
        - $ref: '#/$defs/Check'
        - type: 'null'
        default: null
        description: 'Default when tuning flags: standard output and the files that
          a run writes equal the

          baseline''s, less what varies between its own runs. Of a server, the load''s
          standard

          output. `stdout`: standard output alone. `exit`: the exit status alone,
          the default

          otherwise.'
        title: Check
      exit_codes:
        anyOf:
        - items:
            type: integer
          type: array
        - type: integer
        default:
        - 0
        description: The exit statuses of a run that succeeded. Where outputs are
          compared, the status is too.
        title: Exit Codes
      keep:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Files that a run may write, kept under the study's `files/POINT/`.
        title: Keep
      requires:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Tools that must be on the PATH. The word `gpu` asks for an NVIDIA
          GPU on the target.
        title: Requires
      timeout:
        default: 60
        description: Seconds that one run may take.
        exclusiveMinimum: 0
        title: Timeout
        type: number
      build_timeout:
        default: 1800
        description: Seconds that one build may take.
        exclusiveMinimum: 0
        title: Build Timeout
        type: number
    title: Program
    type: object
  Roofline:
    additionalProperties: false
    description: 'The work that a kernel does in `seconds`. Each key but `in_place`
      is a number, a metric, or

      an expression of parameters and metrics, such as `24 * size`.'
    properties:
      operations:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: Floating-point operations. A multiply-add counts as two.
        title: Operations
      bytes:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: Bytes that it must read from its data and write to it.
        title: Bytes
      seconds:
        default: time
        description: How long that work took. Name a metric of the program's to leave
          its set-up out.
        title: Seconds
        type: string
      precision:
        default: double
        description: '`single` or `double`, or the parameter that says which. `half`
          counts as `single`.'
        title: Precision
        type: string
      in_place:
        default: false
        description: It writes only what it has just read, or writes nothing. Memory
          is faster that way.
        title: In Place
        type: boolean
      footprint:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The size of its data in bytes, which says whether memory or
          a cache feeds it. Default:

          `max_rss`, and on a GPU the memory.'
        title: Footprint
      threads:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The cores that it uses on each node. Default: `threads` × `ranks`
          ÷ `nodes`, or else as

          many as its `cpu_time` shows.'
        title: Threads
      tile_bytes:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'For a kernel that works through its data in tiles: the bytes
          that it reads and writes within

          those, which is more than `bytes`.'
        title: Tile Bytes
      tile_footprint:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The size of the tiles that all its threads have in use at one
          time.
        title: Tile Footprint
    title: Roofline
    type: object
  Search:
    additionalProperties: false
    description: How many points a study tries, and how they are chosen.
    properties:
      strategy:
        default: model
        description: '`model` learns from the rounds so far; `random` ignores them.'
        enum:
        - model
        - random
        title: Strategy
        type: string
      rounds:
        default: 10
        description: Rounds of proposals. Raising it later costs only the new rounds.
        maximum: 200
        minimum: 0
        title: Rounds
        type: integer
      points:
        default: 10
        description: Points a round.
        maximum: 1000
        minimum: 1
        title: Points
        type: integer
    title: Search
    type: object
  Sensor:
    additionalProperties: false
    properties:
      file:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: A file on the target that starts with the reading.
        title: File
      command:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: Or a shell command on the target that prints one reading and
          ends.
        title: Command
      reads:
        default: watts
        description: Whether a reading is the power now, or a running total of energy.
        enum:
        - watts
        - joules
        title: Reads
        type: string
      scale:
        default: 1
        description: 'What turns a reading into watts or joules: 0.000001 for microwatts.'
        exclusiveMinimum: 0
        title: Scale
        type: number
      wraps_at:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: The reading, before `scale`, at which a running total starts
          again from zero.
        title: Wraps At
      interval:
        default: 0.1
        description: Seconds between readings.
        maximum: 60
        minimum: 0.001
        title: Interval
        type: number
      total:
        default: true
        description: Whether it adds to `energy`. Set it to false for a rail that
          another sensor includes.
        title: Total
        type: boolean
    title: Sensor
    type: object
  Source:
    additionalProperties: false
    description: Where a program's files come from. Plain text stands for `folder`.
    properties:
      folder:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'A folder, which is copied and never written to. Old build products,
          perfloom''s own files and

          what git ignores are left out.'
        title: Folder
      ignored:
        default: false
        description: Also copy the files of that folder that git ignores.
        title: Ignored
        type: boolean
      archive:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A tar or zip file, or its URL.
        title: Archive
      sha256:
        anyOf:
        - pattern: ^[0-9a-fA-F]{64}$
          type: string
        - type: 'null'
        default: null
        description: The archive's checksum.
        title: Sha256
      git:
        anyOf:
        - pattern: ^[^-]
          type: string
        - type: 'null'
        default: null
        description: A repository's URL or path.
        title: Git
      rev:
        anyOf:
        - pattern: ^[^-]
          type: string
        - type: 'null'
        default: null
        description: 'A commit, tag or branch of that repository. A remote branch
          is looked up whenever the study

          has work to do, so pin a commit for results that stay.'
        title: Rev
      debian:
        anyOf:
        - pattern: ^[a-z0-9][a-z0-9+.-]+(=\S+)?$
          type: string
        - type: 'null'
        default: null
        description: A source package from the machine's apt sources, as `NAME` or
          `NAME=VERSION`.
        title: Debian
    title: Source
    type: object
  SweepStudy:
    additionalProperties: false
    description: Finds the best values of a program's parameters.
    properties:
      launcher:
        default: auto
        description: 'What starts the ranks: `mpirun`, `srun`, `none`, or a command
          such as

          `aprun -n $ranks -d $threads`, to which the program is appended. `auto`
          is `none` without a

          `ranks` or `nodes` parameter, else `srun` in a Slurm job, and elsewhere
          the `mpirun` that goes

          with the toolchain.'
        minLength: 1
        title: Launcher
        type: string
      launcher_options:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: More arguments for `mpirun` or `srun`, such as `--mpi=pmi2` or
          `[--hostfile, /etc/nodes]`.
        title: Launcher Options
      space:
        additionalProperties:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
        default: {}
        description: Each parameter's values. Booleans reach commands as 1 and 0.
        title: Space
        type: object
      where:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A condition that points must meet, in Python's syntax, such as
          `size % block == 0`.
        title: Where
      flags:
        default: -O3
        description: The compiler flags.
        title: Flags
        type: string
      warm_up:
        default: true
        description: Run each point once before its samples. A program that warms
          itself up needs no such run.
        title: Warm Up
        type: boolean
      minimize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to minimise. Several objectives give a Pareto front.
        title: Minimize
      maximize:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: Metrics to maximise.
        title: Maximize
      lead:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The objective that decides the answer. Default: the first one
          written.'
        title: Lead
      program:
        description: The program to study.
        title: Program
        type: string
      toolchain:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'What builds it. Default: the program''s. A flags study takes
          a list, such as `[gcc, clang]`,

          whose first builds the baseline.'
        title: Toolchain
      target:
        default: local
        description: Where it runs.
        title: Target
        type: string
      datasets:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Which of the program''s datasets to measure. Default: all but
          `train` and `hold_out`.'
        title: Datasets
      samples:
        anyOf:
        - maximum: 1000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'Samples of every point. Default: up to 5 in a sweep and 3 otherwise,
          and fewer for a point

          that is clearly behind.'
        title: Samples
      series:
        default: ''
        description: A label for the samples. Change it to measure everything afresh.
        title: Series
        type: string
      optional:
        default: false
        description: Skip the study, with the reason, if a tool or a device is missing.
        title: Optional
        type: boolean
      kind:
        const: sweep
        title: Kind
        type: string
      per:
        anyOf:
        - items:
            type: string
          type: array
        - type: string
        default: []
        description: 'Parameters that define the problem: one best point for each
          of their combinations.'
        title: Per
      search:
        anyOf:
        - $ref: '#/$defs/Search'
        - type: 'null'
        default: null
        description: Search the space instead of measuring all of it.
    required:
    - program
    - kind
    title: SweepStudy
    type: object
  Target:
    additionalProperties: false
    description: 'Where programs run. Built in: `local`, the machine that runs the
      job.'
    properties:
      ssh:
        anyOf:
        - items:
            type: string
          maxItems: 256
          type: array
        - type: string
        default: []
        description: A host as `ssh` takes it, or a pool of like boards.
        title: Ssh
      ssh_options:
        anyOf:
        - items:
            type:
            - string
            - number
          type: array
        - type:
          - string
          - number
        default: []
        description: More arguments for `ssh`, such as `[-p, 2222]`.
        title: Ssh Options
      retry:
        default: 120
        description: Seconds for which a lost link is retried before the job fails.
        minimum: 0
        title: Retry
        type: number
      emulator:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: A user-mode emulator to run the binary under, such as `qemu-arm`.
        title: Emulator
      cores:
        anyOf:
        - items:
            minimum: 0
            type: integer
          type: array
        - minimum: 0
          type: integer
        default: []
        description: Pin the program to these cores.
        title: Cores
      workdir:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'A folder on the target for scratch files. Default: its `$TMPDIR`,
          or `/tmp`.'
        title: Workdir
      sensors:
        default: {}
        description: Power or energy sensors on the target, by name. Their sum is
          `energy`.
        patternProperties:
          ^[A-Za-z0-9_]+$:
            $ref: '#/$defs/Sensor'
        title: Sensors
        type: object
    title: Target
    type: object
  Variant:
    additionalProperties: false
    description: How a variant differs from the program. With no keys it is the program
      as it is.
    properties:
      rev:
        anyOf:
        - pattern: ^[^-]
          type: string
        - type: 'null'
        default: null
        description: A commit, tag or branch of the git repository that the program's
          source is in.
        title: Rev
      toolchain:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'What builds it. Default: the study''s.'
        title: Toolchain
      flags:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'Flags that follow the project''s own. Default: none, or `-O3`
          for a `build` that passes

          `$CFLAGS`.'
        title: Flags
      run:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'The command that runs it. Default: the program''s.'
        title: Run
      serve:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'The command that starts it, if the program is a server. Default:
          the program''s.'
        title: Serve
    title: Variant
    type: object
additionalProperties: false
description: The top level of a config file.
properties:
  seed:
    default: 1
    description: Fixes every random choice.
    exclusiveMaximum: 4294967296
    minimum: 0
    title: Seed
    type: integer
  results:
    default: results
    description: The folder for the results and the store.
    minLength: 1
    title: Results
    type: string
  toolchains:
    additionalProperties:
      $ref: '#/$defs/Compilers'
    default: {}
    description: Toolchains by name.
    title: Toolchains
    type: object
  targets:
    additionalProperties:
      $ref: '#/$defs/Target'
    default: {}
    description: Targets by name.
    title: Targets
    type: object
  programs:
    additionalProperties:
      $ref: '#/$defs/Program'
    default: {}
    description: Programs by name, beside the bundled ones.
    title: Programs
    type: object
  studies:
    additionalProperties:
      discriminator:
        mapping:
          bench: '#/$defs/BenchStudy'
          bisect: '#/$defs/BisectStudy'
          counters: '#/$defs/CountersStudy'
          flags: '#/$defs/FlagsStudy'
          import: '#/$defs/ImportStudy'
          sweep: '#/$defs/SweepStudy'
        propertyName: kind
      oneOf:
      - $ref: '#/$defs/FlagsStudy'
      - $ref: '#/$defs/SweepStudy'
      - $ref: '#/$defs/CountersStudy'
      - $ref: '#/$defs/BenchStudy'
      - $ref: '#/$defs/BisectStudy'
      - $ref: '#/$defs/ImportStudy'
    default: {}
    description: 'Studies by name. Each has a `kind`: `flags`, `sweep`, `counters`,
      `bench`, `bisect` or

      `import`.'
    title: Studies
    type: object
  models:
    additionalProperties:
      $ref: '#/$defs/Model'
    default: {}
    description: Models by name.
    title: Models
    type: object
title: Config
type: object
