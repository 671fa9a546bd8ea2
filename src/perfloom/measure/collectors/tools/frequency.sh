#!/bin/sh
# Runs a command at a fixed CPU frequency: perfloom-frequency COMMAND...
# PERFLOOM_KILOHERTZ is set on each cpufreq policy in PERFLOOM_POLICIES.
#
# The old limits go into a journal first. A second process restores them as soon as the first
# ends, however it ends. If both are killed at once, the next run restores from the journal.
set -eu
policies=${PERFLOOM_SYSFS:-/sys}/devices/system/cpu/cpufreq
# A reboot resets the limits, and the home folder may be shared with other machines.
read -r boot </proc/sys/kernel/random/boot_id
journal=${XDG_STATE_HOME:-$HOME/.local/state}/perfloom/frequency-$boot

# Older kernels refuse a minimum above the maximum, so the range is opened downwards first.
limit() {
    cat "$policies/$1/cpuinfo_min_freq" >"$policies/$1/scaling_min_freq"
    echo "$3" >"$policies/$1/scaling_max_freq"
    echo "$2" >"$policies/$1/scaling_min_freq"
}

restore() {
    [ -e "$journal" ] || return 0
    while read -r policy low high; do limit "$policy" "$low" "$high"; done <"$journal"
    rm "$journal"
}

if [ "${1:-}" = --guard ]; then
    trap '' HUP INT TERM
    read -r status || status=125
    restore
    exit "$status"
fi

restore
mkdir -p "${journal%/*}"
for policy in $PERFLOOM_POLICIES; do
    echo "$policy" $(cat "$policies/$policy/scaling_min_freq" "$policies/$policy/scaling_max_freq")
done >"$journal.new"
mv "$journal.new" "$journal"

exec 4>&1
{
    for policy in $PERFLOOM_POLICIES; do
        limit "$policy" "$PERFLOOM_KILOHERTZ" "$PERFLOOM_KILOHERTZ"
    done
    status=0
    (exec "$@" >&4 4>&-) || status=$?
    echo "$status"
} | setsid "$0" --guard
