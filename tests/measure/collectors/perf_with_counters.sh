# Stands in for `perf stat -x, -o FILE -e EVENT... -- COMMAND` on a CPU with two general registers
# and one each for cycles and instructions. Rank 1 does three times the work of rank 0.
if [ "$1" = list ]; then echo "cycles l2_rqsts.miss l2_rqsts.references"; exit; fi
out=$4 events= general=0
shift 4
while [ "$1" = -e ]; do events="$events $2"; shift 2; done
shift
for event in $events; do
    case $event in
    cycles:u | instructions:u | page-faults) ;;
    *.* ) [ $event = l2_rqsts.miss ] || { echo "event syntax error: '$event'" >&2; exit 129; }
        general=$((general + 1)) ;;
    *) general=$((general + 1)) ;;
    esac
done
"$@" || exit
# Runs with more events take more cycles, so a rate by another run's cycles would show.
work=$((1 + 2 * ${OMPI_COMM_WORLD_RANK:-0}))
for event in $events; do
    share=$((general > 2 ? 200 / general : 100))
    case $event in
    cycles:u) count=$((500 * (general > 1 ? 2 : 1))) share=100 ;;
    instructions:u) count=1500 share=100 ;;
    L1-dcache-loads:u) count=300 ;;
    L1-dcache-stores:u) count=100 ;;
    L1-dcache-load-misses:u) count=20 ;;
    branches:u) count=200 ;;
    stalled-cycles-backend:u) echo "<not supported>,,$event,0,100.00,,"; continue ;;
    *) count=10 ;;
    esac
    echo "$((count * work)),,$event,1000000,$share.00,,"
done >"$out"
