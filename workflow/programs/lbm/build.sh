#!/bin/sh
# Builds the solver: sh build.sh cpu|cuda [OUTPUT]
# The variant comes from $lattice, $precision, $cse and, for CUDA, $arch.
set -eu
here=$(dirname "$0")
output=${2:-program}
flags=${CXXFLAGS--O3}

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

case ${lattice:-D2Q9} in
    [Dd]2[Qq]9) variant="-DLBM_DIMENSIONS=2 -DLBM_DIRECTIONS=9" ;;
    [Dd]3[Qq]19) variant="-DLBM_DIMENSIONS=3 -DLBM_DIRECTIONS=19" ;;
    [Dd]3[Qq]27) variant="-DLBM_DIMENSIONS=3 -DLBM_DIRECTIONS=27" ;;
    *) fail "lattice=$lattice: must be D2Q9, D3Q19 or D3Q27." ;;
esac
case ${precision:-single} in
    half) variant="$variant -DLBM_BITS=16" ;;
    single) variant="$variant -DLBM_BITS=32" ;;
    double) variant="$variant -DLBM_BITS=64" ;;
    *) fail "precision=$precision: must be half, single or double." ;;
esac
case ${cse:-1} in
    1 | [Tt]rue) variant="$variant -DLBM_CSE=1" ;;
    0 | [Ff]alse) variant="$variant -DLBM_CSE=0" ;;
    *) fail "cse=$cse: must be true or false." ;;
esac

build_cpu() {
    compiler=${CXX:-c++}
    native=
    case "$compiler $flags" in
        *-march=* | *-mcpu=*) ;;
        # A cross-compiler refuses this flag.
        *) if $compiler $flags -march=native -E -x c++ /dev/null >/dev/null 2>&1; then native=-march=native; fi ;;
    esac
    $compiler -std=c++17 -fopenmp -ffp-contract=fast $native $flags $variant "$here/cpu/main.cpp" -o "$output"
}

local_architectures() {
    nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
        sed -n 's/^\([0-9][0-9]*\)\.\([0-9]\)$/sm_\1\2/p' | sort -u
}

# nvcc's own -arch=native only warns where it finds no GPU, and builds for some other one.
build_cuda() {
    compiler=${NVCC:-nvcc}
    release=$($compiler --version | sed -n 's/.*release \([0-9][0-9]*\.[0-9][0-9]*\).*/\1/p')
    case $release in
        [0-9].* | 10.* | 11.[0-7]) fail "$compiler is from CUDA $release, and the solver needs" \
            "CUDA 11.8 or newer. Install it, or load its module." ;;
    esac
    known=$($compiler --list-gpu-code)
    known=$(echo $known)
    targets=${arch:-native}
    if [ "$targets" = native ]; then
        # perfloom sets CUDA_ARCH from the target, since a cluster builds on nodes without a GPU.
        targets=${CUDA_ARCH:-$(local_architectures)}
        if [ -z "$targets" ] && nvidia-smi --query-gpu=compute_cap --format=csv 2>&1 |
            grep -q "not a valid field"; then
            fail "arch=native: the NVIDIA driver is too old. The solver needs driver 520 or newer."
        fi
        [ -n "$targets" ] || fail "arch=native: nvidia-smi finds no GPU on the machine that builds." \
            "Set arch to that of the GPU that runs, one of: $known."
    else
        targets=sm_${targets#sm_}
    fi
    codes=
    for target in $targets; do
        case " $known " in
            *" ${target%[af]} "*) codes="$codes -gencode arch=compute_${target#sm_},code=$target" ;;
            *) fail "arch=$target: this nvcc builds only for $known. CUDA 13 dropped every GPU" \
                "below sm_75; those need CUDA 12 or older." ;;
        esac
    done
    # The one division feeds a second-order term, and an exact one costs a call and its registers.
    $compiler -std=c++17 -prec-div=false $codes $flags $variant "$here/cuda/main.cu" -ldl -lpthread -o "$output"
}

case ${1:-} in
    cpu) build_cpu ;;
    cuda) build_cuda ;;
    *) fail "usage: sh build.sh cpu|cuda [OUTPUT]" ;;
esac
