
# What follows is shared by the scripts of this export. $here is its folder.

stop() {
    echo "${here##*/}: $*" >&2
    exit 1
}

# Of this folder, those above it and the export's project, the one most like the source's top.
find_top() (
    best=$(pwd -P) most=0 at=$best
    eval "set -- $landmarks"
    while [ -n "$at" ]; do
        weigh "$at" "$@"
        at=${at%/*}
    done
    if at=$(CDPATH= cd -P -- "$here/$project" 2>/dev/null && pwd -P); then weigh "$at" "$@"; fi
    printf '%s\n' "$best"
)

weigh() {
    candidate=$1 score=0
    shift
    for each; do [ ! -e "$candidate/$each" ] || score=$((score + 1)); done
    [ "$score" -le "$most" ] || best=$candidate most=$score
}

# A command as the wrapper's table gives it. Its first word must be installed.
need() {
    eval "set -- $1"
    command -v "$1" >/dev/null ||
        stop "the tuned build needs $1, which is not on the PATH. Install it."
}

version_of_compiler() { eval "$compiler -dumpfullversion -dumpversion" 2>/dev/null | cut -d. -f1,2; }

# Each folder of counts has a list of its files, as `cksum` prints it.
lost() {
    stop "$here/$1 is missing or damaged, and the tuned build needs it." \
        "Restore it, or run $here/renew.sh."
}

need_files() {
    [ -s "$here/$1/CONTENTS" ] || lost "$1/CONTENTS"
    while read -r _ _ each; do
        [ -f "$here/$1/$each" ] || lost "$1/$each"
    done <"$here/$1/CONTENTS"
}

need_contents() {
    need_files "$1"
    cut -d' ' -f3- "$here/$1/CONTENTS" | tr '\n' '\0' | (CDPATH= cd "$here/$1" && xargs -0 cksum --) |
        cmp -s - "$here/$1/CONTENTS" || lost "$1"
}

need_same_compiler() {
    read -r recorded <"$here/perfloom-profile/compiler"
    found=$(version_of_compiler)
    [ "$found" = "$recorded" ] ||
        stop "the profile is for $compiler $recorded, and this is $found. Put that version first" \
            "on the PATH, or run $here/renew.sh to record a profile for this one."
}

stale() {
    stop "$1 was not built through \`with\` and today's export, so it is not tuned. Clean the" \
        "build (\`make clean\`, or remove the build folder), then configure and build through" \
        "$here/with."
}
