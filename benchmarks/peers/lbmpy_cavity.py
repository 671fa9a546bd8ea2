#!/usr/bin/env python
"""lbmpy 2.0 D2Q9 SRT lid-driven cavity on the CPU. Prints MLUPS (median) last.

usage: lbmpy_cavity.py SIZE {single,double} THREADS [options]
Counts SIZE^2 fluid cells; the time includes boundary kernels, not compilation or warm-up.
--ghia CSV runs to steady state instead and also prints the centreline errors.
"""

import argparse
import csv
import os
import statistics
import time
import warnings
from pathlib import Path

p = argparse.ArgumentParser(description=__doc__)
p.add_argument("size", type=int)
p.add_argument("precision", choices=["single", "double", "float32", "float64"])
p.add_argument("threads", type=int)
p.add_argument("--pattern", default="aa", choices=["pull", "aa", "esotwist", "esopull"])
p.add_argument(
    "--simd", default="auto", choices=["avx", "auto"], help="intrinsics, or gcc's vectoriser"
)
p.add_argument("--nt", action="store_true", help="non-temporal stores (pull, avx only)")
p.add_argument("--seconds", type=float, default=1.5)
p.add_argument("--re", type=int, default=100)
p.add_argument("--lid", type=float, default=0.1)
p.add_argument("--ghia")
a = p.parse_args()
os.environ["OMP_NUM_THREADS"] = str(a.threads)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

warnings.filterwarnings("ignore", message=".*cpu_openmp.*")
import numpy as np
import pystencils as ps
from lbmpy import LBMConfig, LBMOptimisation, LBStencil, Method, Stencil, create_lb_function
from lbmpy.advanced_streaming.utility import get_timesteps
from lbmpy.boundaries import UBB, LatticeBoltzmannBoundaryHandling, NoSlip
from lbmpy.macroscopic_value_kernels import macroscopic_values_getter
from pystencils.slicing import slice_from_direction

n, dt = a.size, "float32" if a.precision in ("single", "float32") else "float64"
tau = 3 * a.lid * n / a.re + 0.5
dh = ps.create_data_handling((n, n), periodicity=False)


def add(name, q):
    return dh.add_array(name, values_per_cell=q, dtype=dt, layout="fzyx", alignment=64)


two = a.pattern == "pull"
src = add("src", 9)
dst = add("dst", 9) if two else None
for name in ["src", "dst"][: 1 + two]:
    dh.fill(name, 0.0, ghost_layers=True)  # zero-centred storage: 0 is fluid at rest

cfg = ps.CreateKernelConfig(
    target=ps.Target.X86_AVX if a.simd == "avx" else ps.Target.CurrentCPU, default_dtype=dt
)
cfg.cpu.openmp.enable = a.threads > 1
if a.simd == "avx":
    v = cfg.cpu.vectorize
    v.enable = v.assume_inner_stride_one = True
    v.assume_aligned = v.use_nontemporal_stores = a.nt
steps = get_timesteps(a.pattern)
kernels = [
    create_lb_function(
        lbm_config=LBMConfig(
            stencil=LBStencil(Stencil.D2Q9),
            method=Method.SRT,
            relaxation_rate=1 / tau,
            compressible=True,
            streaming_pattern=a.pattern,
            timestep=t,
            field_name="src",
            temporary_field_name="dst",
        ),
        lbm_optimisation=LBMOptimisation(
            symbolic_field=src, symbolic_temporary_field=dst, cse_global=True
        ),
        config=cfg,
    )
    for t in steps
]
method = kernels[0].method
bh = LatticeBoltzmannBoundaryHandling(
    method,
    dh,
    "src",
    streaming_pattern=a.pattern,
    name="bh",
    openmp=False,
    default_dtype=np.dtype(dt),
)
bh.set_boundary(UBB((a.lid, 0), data_type=dt), slice_from_direction("N", 2))
for d in "WES":
    bh.set_boundary(NoSlip(), slice_from_direction(d, 2))


class Calls(list):  # pre-bound calls for two time steps keep Python out of the loop
    def add_call(self, f, kw):
        self.extend((f, k) for k in (kw if isinstance(kw, list) else [kw]))


calls = Calls()
for i in range(2):
    prev, k = steps[(i - 1) % len(steps)], kernels[i % len(steps)]
    bh._prev_timestep = prev
    bh.prepare()
    for b in dh.iterate():
        for obj, idx in b[bh._index_array_name].boundary_object_to_index_list.items():
            bk = bh._boundary_object_to_boundary_info[obj].kernel
            calls.add_call(bk, {"src": b["src"], "indexField": idx})
    calls.add_call(k, dh.get_kernel_kwargs(k))
    if two:
        dh.swap("src", "dst")


def run(pairs):
    t = time.perf_counter()
    for _ in range(pairs):
        for f, kw in calls:
            f(**kw)
    return (time.perf_counter() - t) / (2 * pairs)


run(1)
if a.ghia:
    u = add("u", 2)
    get = ps.create_kernel(
        macroscopic_values_getter(
            method,
            None,
            u.center_vector,
            src,
            streaming_pattern=a.pattern,
            previous_timestep=steps[-1],
        ),
        ps.CreateKernelConfig(default_dtype=dt, ghost_layers=1),
    ).compile()
    old, samples = 0, []
    for it in range(1, 400):  # noqa: B007
        samples.append(run(1000))
        dh.run_kernel(get)
        U = dh.gather_array("u").astype(float) / a.lid
        change, old = np.abs(U - old).max(), U
        if not change > (1e-6 if dt == "float64" else 2e-5):
            break
    x, m = np.r_[0, (np.arange(n) + 0.5) / n, 1], [(n - 1) // 2, n // 2]
    prof = {"u": np.r_[0, U[m, :, 0].mean(0), 1], "v": np.r_[0, U[:, m, 1].mean(1), 0]}
    print(f"n={n} re={a.re} tau={tau:.4f} steps={2000 * it} change={change:.1e}")
    for c in "uv":
        ref = [
            (float(r["position"]), float(r["velocity"]))
            for r in csv.DictReader(Path(a.ghia).read_text().splitlines())
            if int(r["re"]) == a.re and r["line"][0] == c
        ]
        pos, val = np.array(ref).T
        got = np.interp(pos, x, prof[c])
        err = np.abs(got - val)
        print(
            c,
            "worst:",
            [f"{err[i]:.4f} at {pos[i]} (got {got[i]:.4f})" for i in np.argsort(-err)[:2]],
        )
else:
    pairs = max(1, int(a.seconds / 40 / (2 * run(2))))
    cpu = time.process_time()
    samples = [run(pairs) for _ in range(40)]
    cpu = (time.process_time() - cpu) / (2 * pairs * sum(samples) * a.threads)
    print(
        f"best {n * n / min(samples) / 1e6:.0f},",
        f"per busy second {n * n / statistics.mean(samples) / cpu / 1e6:.0f},",
        f"cpu share {cpu:.2f} (under 1: cores were shared)",
    )
assert np.isfinite(dh.gather_array("src")).all() and np.abs(dh.gather_array("src")).max() > 0
print(f"{n * n / statistics.median(samples) / 1e6:.1f}")
