#!/bin/sh
# with COMMAND...
# Runs a command of the project's build, such as ./configure or make, so that it makes the tuned
# program. If something stands in the way of that, it fails and says what.
here=$(dirname -- "$(readlink -f -- "$0")")
. "$here/recipe.sh" || exit
if [ $# = 0 ]; then
    echo "Usage: $0 COMMAND..., such as: $0 make" >&2
    exit 2
fi
case $here in *:*) stop "a folder with a colon in its path cannot be on the PATH: $here" ;; esac
[ -x "$here/bin/wrapper" ] && [ -x "$here/bin/$compiler_name" ] ||
    stop "$here/bin has lost the compiler wrapper or its links. Restore them."

need "$compiler"
if [ -n "${PERFLOOM_COUNTS-}" ]; then
    :
elif [ -n "$use_profile" ]; then
    need_contents perfloom-profile
    need_same_compiler
elif [ "$(version_of_compiler)" != "$version" ]; then
    echo "${here##*/}: the flags were tuned for $compiler $version, and this is" \
        "$(version_of_compiler). They are applied, but the gain may differ." >&2
fi
if [ -n "$layout" ] && [ -z "${PERFLOOM_RENEWING-}" ]; then
    need_contents "$layout"
    sh -e "$here/layout.sh" "$here/$layout" /dev/null || exit
fi

cd -P . || exit
perfloom_export=$here
. "$here/variables.sh" || exit
top=$PERFLOOM_SOURCE
# Meson keeps a compiler's name as it is given, and a later ninja may run without our PATH.
case "${1##*/} ${2-}" in "meson compile" | "meson test" | "meson install") ;; meson\ *)
    folder=$(printf %s "$here/bin" | sed "s/'/'\"'\"'/g")
    for name in CC CXX FC; do
        eval "each=\${$name-}"
        [ ! -L "$here/bin/$each" ] || export "$name='$folder/$each'"
    done
    ;;
esac

# The checksums of what was built through here, for each state of the export. git ignores them.
notes=$top/.perfloom-wrapper
mkdir -p "$notes" && PERFLOOM_RUN=$(mktemp -d "$notes/run.XXXXXX") ||
    stop "cannot write in $top, where it keeps a list of what it has built."
trap 'rm -rf "$PERFLOOM_RUN"' EXIT
[ -f "$notes/.gitignore" ] || echo '*' >"$notes/.gitignore"
made=$notes/made-$(cat "$here/bin/wrapper" "$here/recipe.sh" "$here"/*/CONTENTS 2>/dev/null |
    cksum | tr ' ' -)
: >>"$made"
ln -s "$made" "$PERFLOOM_RUN/known"
start=$PERFLOOM_RUN/start
: >"$start"
export PERFLOOM_RUN CCACHE_STATSLOG="${CCACHE_STATSLOG:-$PERFLOOM_RUN/cached}"

# After Ctrl-C too, the objects that were finished are noted.
trap : HUP INT TERM
"$@"
status=$?

saw() { [ -e "$PERFLOOM_RUN/$1" ]; }
bypassed() {
    stop "$1 was built without the tuned flags. The build names its compiler by a full path, was" \
        "configured without \`with\`, or ignores \$CFLAGS. Clean it or remove the build folder," \
        "then run: $usual"
}

# The program and its libraries, in their own places and in a build folder that the command names.
set -f
IFS=$newline
files= folders=$top last=
for each in $products; do
    case $each in */*) folder=${each%/*} ;; *) folder=. ;; esac
    files="$files$top/$each$newline$top/$folder/.libs/${each##*/}$newline"
done
for word in "$@" -C .; do
    case $last in -C | --build)
        if [ ! "$word" -ef "$top" ] &&
            { [ -f "$word/CMakeCache.txt" ] || [ -f "$word/build.ninja" ] || [ -f "$word/config.status" ]; }; then
            folder=$(readlink -f -- "$word")
            folders=$folders$newline$folder
            files="$files$(find "$folder" -type f -name "${program##*/}")$newline"
        fi
        ;;
    esac
    last=$word
done
new_objects() {
    find $folders -name .git -prune -o -path '*/CMakeFiles/*/CompilerId*' -prune -o \
        -name meson-private -prune -o -type f -newer "$start" "$@"
}

# New objects, though the wrapper compiled none and no ccache served any.
if [ -z "${PERFLOOM_SETUP-}" ] && ! saw compiled &&
    { saw plain || { ! saw probed && [ ! -s "$CCACHE_STATSLOG" ]; }; }; then
    each=$(new_objects -name '*.o' -exec grep -l -e 'GCC: (' -e 'clang version' {} + | head -n 1)
    [ -z "$each" ] || bypassed "$each"
fi

if [ "$status" = 0 ] && [ -n "$layout" ] && [ -z "${PERFLOOM_RENEWING-}" ] && saw linked; then
    # For a file that was linked under another name.
    (cd "$top" && sh -e "$here/layout.sh" "$here/$layout") || exit
fi
for each in $files; do
    [ -f "$each" ] && [ "$(head -c 4 "$each" | tr -d '\0\177')" = ELF ] || continue
    sum=$(cksum <"$each")
    if grep -qxF "$sum" "$made"; then
        continue
    elif [ ! "$each" -nt "$start" ]; then
        [ "$status" != 0 ] || stale "$each"
    elif saw compiled || [ -n "${PERFLOOM_SETUP-}" ] || { saw linked && ! saw plain; }; then
        echo "$sum" >>"$made"
    else
        bypassed "$each"
    fi
done
new_objects \( -name '*.o' -o -name '*.a' \) -exec cksum {} + | cut -d' ' -f1,2 >>"$made"
exit "$status"
