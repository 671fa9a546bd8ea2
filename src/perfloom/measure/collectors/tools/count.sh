#!/bin/sh
# Runs one rank under a collector: perfloom-count perf|papi|regions|cachegrind COMMAND...
# PERFLOOM_COLLECTOR is the tool, and PERFLOOM_EVENTS holds the events, or cachegrind's options.
set -euf
collector=$1
shift
export LC_ALL=C
case $collector in
perf)
    # perf exits with 0 when its command dies of a signal, so a shell turns that into a status.
    exec "$PERFLOOM_COLLECTOR" stat -x, -o "$PERFLOOM_RANK_FILE.perf" \
        $(printf -- '-e %s ' $PERFLOOM_EVENTS) -- sh -c '"$@"; exit $?' sh "$@" ;;
papi)
    # By name, because LD_PRELOAD cannot hold a path with a space.
    export LD_LIBRARY_PATH="$PERFLOOM_TOOLS${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    export LD_PRELOAD="perfloom-papi.so${LD_PRELOAD:+ $LD_PRELOAD}"
    exec "$@" ;;
regions)
    mkdir "$PERFLOOM_RANK_FILE.regions"
    PAPI_EVENTS=$(echo $PERFLOOM_EVENTS | tr ' ' ,)
    export PAPI_EVENTS PAPI_OUTPUT_DIRECTORY="$PERFLOOM_RANK_FILE.regions"
    # Its report would mix with the program's output.
    unset PAPI_REPORT PAPI_MULTIPLEX
    exec "$@" ;;
cachegrind)
    # Valgrind runs one thread at a time, so a thread that spins would be most of the count.
    export OMP_WAIT_POLICY=passive
    exec "$PERFLOOM_COLLECTOR" --tool=cachegrind --cache-sim=yes --branch-sim=yes \
        --trace-children=yes --fair-sched=try --vgdb=no $PERFLOOM_EVENTS \
        --log-file='%q{PERFLOOM_RANK_FILE}.%p.log' \
        --cachegrind-out-file='%q{PERFLOOM_RANK_FILE}.%p.cachegrind' "$@" ;;
esac
