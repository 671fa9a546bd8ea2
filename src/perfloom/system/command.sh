# Runs the user's command $1 as the leader of a session, and leaves nothing of it running.
# Standard input is a link to perfloom, which closes when perfloom gives up or is killed.
exec 3<&0 </dev/null
{
    trap '' TERM
    read -r _ <&3
    # By session, since ninja gives each compiler a process group of its own. TERM comes first, so
    # that compilers remove their temporary files.
    for signal in TERM KILL; do
        for stat in $(grep -ls ") . [0-9]* [0-9]* $$ " /proc/[0-9]*/stat); do
            read -r line <"$stat" && set -- ${line##*) } && [ "$3" != $$ ] && kill -$signal -"$3"
        done
        kill -$signal 0
        sleep 0.2
    done
} >/dev/null 2>&1 &
sh -euc "$1" 3<&-
status=$?
exec 2>/dev/null
kill -KILL $!
wait
# What it left in the background would disturb the timings. A real daemon has left the group.
trap '' TERM
kill -TERM 0
exit $status
