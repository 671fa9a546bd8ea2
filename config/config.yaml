# The default run: a study of each kind on the bundled programs, and the published tables.
# config/README.md explains every key.
seed: 1

toolchains:
  armhf: {cc: arm-linux-gnueabihf-gcc, flags: -static}

targets:
  qemu: {emulator: qemu-arm}

studies:
  compress-flags:
    kind: flags
    program: compress
    baseline: -O2
    candidates: [-O3, -Os]
    minimize: [time, code_size]
    search: {rounds: 2, points: 6}
    confirm: 20  # Keeps this run short. Without it, a noisy machine takes more samples.

  cipher-arm:
    kind: flags
    program: cipher
    toolchain: armhf
    target: qemu
    parameters: {megabytes: 1}
    baseline: -O2
    train: true
    # One recipe, -O3 with a profile, which keeps this run short.
    space: {exclude: [-O2, -flto, -fprofile-partial-training, allocator, bolt]}
    search: {rounds: 0}
    turns: false
    confirm: 8
    finalists: 1
    optional: true

  cavity-cpu:
    kind: sweep
    program: lbm_cpu
    space: {size: [256, 2048], precision: [single, double], cse: [true, false]}
    maximize: [mlups]
    per: [size, precision]

  cavity-flow:
    kind: sweep
    program: lbm_cpu
    space: {mode: [validate], reynolds: [100]}
    minimize: [ghia_error]
    samples: 1

  cavity-gpu:
    kind: sweep
    program: lbm_cuda
    space: {size: [512, 4096], block: [64, 256], precision: [single, double]}
    maximize: [mlups]
    per: [size, precision]
    optional: true

  cg-counters:
    kind: counters
    program: cg
    space: {size: [40, 48, 56, 64, 72, 80, 96, 112, 128, 144, 160, 192]}
    samples: 15  # Runs of a few milliseconds are noisy, and a model is no better than its medians.

  ck-ccrypt:
    kind: import
    format: ck
    path: bundled:ck-ccrypt.txt
    credit: &ck cTuning foundation; Fursin, Lokhmotov, Savenko and Upton, 2018; CC BY 4.0
  ck-zlib:
    kind: import
    format: ck
    path: bundled:ck-zlib.txt
    credit: *ck
  lbm-p100:
    kind: import
    format: mlups
    path: bundled:lbm-p100.txt
    bandwidth: 732
    credit: KnairdA/symlbm_playground
  mummi-gtc:
    kind: import
    format: mummi
    path: bundled:mummi-gtc.txt
    credit: &mummi MuMMI; Wu, Taylor and colleagues
  mummi-nekbone:
    kind: import
    format: mummi
    path: bundled:mummi-nekbone.txt
    credit: *mummi

models:
  cg-time:
    study: cg-counters
    predict: [time]
    features: [size]
    hold_out: size
  nekbone:
    study: mummi-nekbone
    predict: [runtime, power_sys]
    hold_out: num_mpi
