# Searches the blocking of the 3D solver. That is a wider space than the one that `auto` measures.
studies:
  blocking:
    kind: sweep
    program: lbm_cpu
    space:
      lattice: [D3Q19, D3Q27]
      precision: [single, double]
      size: [192]
      depth: [2, 4, 6, 8, 12, 16]
      tile: [4, 8, 12, 16, 24, 48]
      width: [48, 96, 192]
      seconds: [0.3]
    maximize: [mlups]
    per: [lattice, precision]
    search: {rounds: 4, points: 16}
    samples: 3
    warm_up: false  # The solver's check of itself warms it up.
