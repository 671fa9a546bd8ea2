lbm_cpu:
  description: Lattice-Boltzmann lid-driven cavity on the CPU
  language: c++
  build: sh build.sh cpu
  build_parameters: [lattice, precision, cse]
  # `threads` has no default, since it would also set OMP_NUM_THREADS. Without it all cores work.
  run: >-
    export OMP_PROC_BIND="${OMP_PROC_BIND:-spread}";
    $PROGRAM "size=$size" "threads=${threads:-auto}" "depth=$depth" "tile=$tile"
    "width=$width" "mode=$mode" "reynolds=$reynolds" "seconds=$seconds" "steps=$steps"
  defaults:
    lattice: D2Q9
    precision: single
    cse: true
    size: auto
    depth: auto
    tile: auto
    width: auto
    mode: benchmark
    reynolds: 100
    seconds: auto
    steps: auto
  timeout: 600
  keep: [flow.json]
  metrics: &metrics
    mlups: {pattern: '^mlups: (\S+)', unit: MLUPS}
    step_time: {pattern: '^step_time: (\S+)', unit: s}
    bandwidth: {pattern: '^bandwidth: (\S+)', unit: GB/s}
    roofline_share: {pattern: '^roofline_share: (\S+)', optional: true}
    step_operations: '^step_operations: (\S+)'
    step_bytes: {pattern: '^step_bytes: (\S+)', unit: bytes}
    steps_a_pass: '^steps_a_pass: (\S+)'
    grid_bytes: {pattern: '^grid_bytes: (\S+)', unit: bytes}
    tile_size: {pattern: '^tile_size: (\S+)', unit: bytes, optional: true}
    depth_used: {pattern: '^depth_used: (\S+)', optional: true}
    tile_used: {pattern: '^tile_used: (\S+)', optional: true}
    width_used: {pattern: '^width_used: (\S+)', optional: true}
    threads_used: {pattern: '^threads_used: (\S+)', optional: true}
    in_cache: '^in_cache: (\S+)'
    launch_bound: '^launch_bound: (\S+)'
    reference_error: '^reference_error: (\S+)'
    mass_drift: '^mass_drift: (\S+)'
    ghia_error: {pattern: '^ghia_error: (\S+)', unit: lid speeds, optional: true}
    ghia_error_u: {pattern: '^ghia_error_u: (\S+)', unit: lid speeds, optional: true}
    ghia_error_v: {pattern: '^ghia_error_v: (\S+)', unit: lid speeds, optional: true}
  roofline:
    operations: step_operations
    bytes: step_bytes / steps_a_pass
    seconds: step_time
    precision: precision
    in_place: true
    footprint: grid_bytes
    threads: threads_used
    tile_bytes: step_bytes
    tile_footprint: tile_size

lbm_cuda:
  description: Lattice-Boltzmann lid-driven cavity on an NVIDIA GPU
  language: cuda
  toolchain: nvcc
  requires: [nvcc, gpu]
  build: sh build.sh cuda
  build_parameters: [lattice, precision, cse, arch]
  run: >-
    $PROGRAM "size=$size" "block=$block"
    "mode=$mode" "reynolds=$reynolds" "seconds=$seconds" "steps=$steps"
  defaults:
    lattice: D2Q9
    precision: single
    cse: true
    arch: native
    size: auto
    block: auto
    mode: benchmark
    reynolds: 100
    seconds: auto
    steps: auto
  timeout: 600
  keep: [flow.json]
  metrics:
    <<: *metrics
    energy: {pattern: '^energy: (\S+)', unit: J, optional: true}
    power: {pattern: '^power: (\S+)', unit: W, optional: true}
    energy_per_update: {pattern: '^energy_per_update: (\S+)', unit: nJ, optional: true}
  roofline:
    operations: step_operations
    bytes: step_bytes
    seconds: step_time
    precision: precision
    in_place: true
    footprint: grid_bytes
