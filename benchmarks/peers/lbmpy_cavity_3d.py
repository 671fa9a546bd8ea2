#!/usr/bin/env python
"""lbmpy 2.0 SRT lid-driven cavity in 3D on the CPU, with in-place (AA) streaming.

Prints MLUPS (median) last.

usage: lbmpy_cavity_3d.py SIZE {single,double} THREADS [D3Q19|D3Q27]
Counts SIZE^3 fluid cells; the time includes boundary kernels, not compilation or warm-up.
"""

import os
import statistics
import sys
import time
import warnings

n, precision, threads, *lattice = sys.argv[1:]
os.environ["OMP_NUM_THREADS"] = threads
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
warnings.filterwarnings("ignore", message=".*cpu_openmp.*")
import numpy as np
import pystencils as ps
from lbmpy import LBMConfig, LBMOptimisation, LBStencil, Method, create_lb_function
from lbmpy.advanced_streaming.utility import get_timesteps
from lbmpy.boundaries import UBB, LatticeBoltzmannBoundaryHandling, NoSlip
from pystencils.slicing import slice_from_direction

n, dt = int(n), {"single": "float32", "double": "float64"}[precision]
stencil = LBStencil(lattice[0] if lattice else "D3Q19")
dh = ps.create_data_handling((n, n, n), periodicity=False)
src = dh.add_array("src", values_per_cell=stencil.Q, dtype=dt, layout="fzyx", alignment=64)
dh.fill("src", 0.0, ghost_layers=True)  # zero-centred storage: 0 is fluid at rest

cfg = ps.CreateKernelConfig(target=ps.Target.CurrentCPU, default_dtype=dt)
cfg.cpu.openmp.enable = int(threads) > 1
steps = get_timesteps("aa")
kernels = [
    create_lb_function(
        lbm_config=LBMConfig(
            stencil=stencil,
            method=Method.SRT,
            relaxation_rate=1 / 0.8,
            compressible=True,
            streaming_pattern="aa",
            timestep=t,
            field_name="src",
        ),
        lbm_optimisation=LBMOptimisation(symbolic_field=src, cse_global=True),
        config=cfg,
    )
    for t in steps
]
bh = LatticeBoltzmannBoundaryHandling(
    kernels[0].method,
    dh,
    "src",
    streaming_pattern="aa",
    name="bh",
    openmp=int(threads) > 1,
    default_dtype=np.dtype(dt),
)
bh.set_boundary(UBB((0.1, 0, 0), data_type=dt), slice_from_direction("N", 3))
for side in "WESTB":
    bh.set_boundary(NoSlip(), slice_from_direction(side, 3))

calls = []  # pre-bound calls for two time steps keep Python out of the loop
for i, kernel in enumerate(kernels):
    bh._prev_timestep = steps[i - 1]
    bh.prepare()
    for block in dh.iterate():
        for boundary, cells in block[bh._index_array_name].boundary_object_to_index_list.items():
            calls.append(
                (
                    bh._boundary_object_to_boundary_info[boundary].kernel,
                    {"src": block["src"], "indexField": cells},
                )
            )
    calls += [(kernel, arguments) for arguments in dh.get_kernel_kwargs(kernel)]


def step_time():
    start = time.perf_counter()
    for function, arguments in calls:
        function(**arguments)
    return (time.perf_counter() - start) / 2


step_time()
samples = [step_time() for _ in range(15)]
field = dh.gather_array("src")
assert np.isfinite(field).all() and np.abs(field).max() > 0
print(f"{n**3 / statistics.median(samples) / 1e6:.1f}")
