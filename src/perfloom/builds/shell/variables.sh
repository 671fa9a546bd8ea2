# For make and configure. Read it with `.` at the top of the source.
# `with`, beside this file, sets the same and also checks what comes of the build.

if [ -z "${perfloom_export-}" ]; then
    perfloom_export=${BASH_SOURCE:-$0}
    case $perfloom_export in variables.sh | */variables.sh) ;; *)
        # A plain sh does not tell a file that it reads where that is, but it has the file open.
        read -r perfloom_export _ </proc/self/stat
        perfloom_export=$(readlink "/proc/$perfloom_export/fd"/* | grep '/variables\.sh$' | tail -n 1)
        ;;
    esac
    perfloom_export=$(dirname -- "$(readlink -f -- "$perfloom_export")")
fi
if [ ! -x "$perfloom_export/bin/wrapper" ]; then
    echo "variables.sh: the compiler wrapper is not in bin/ beside this file. Restore it." >&2
    unset perfloom_export
    return 1
fi
PERFLOOM_SOURCE=$(here=$perfloom_export && . "$here/recipe.sh" && find_top)
[ -n "${here-}" ] && [ "$here" = "$perfloom_export" ] || (
    . "$perfloom_export/recipe.sh"
    [ ! -e "$PERFLOOM_SOURCE/$program" ] ||
        echo "variables.sh: $program is built already. What is up to date stays as it is, tuned" \
            "or not. Clean first, or build through \`with\`, which checks." >&2
)
export PERFLOOM_SOURCE PERFLOOM_EXPORT="$perfloom_export" PATH="$perfloom_export/bin:$PATH"
unset perfloom_export

# A ccache in front of the wrapper sees neither the flags nor the profile.
export CCACHE_EXTRAFILES="$PERFLOOM_EXPORT/bin/wrapper${CCACHE_EXTRAFILES:+:$CCACHE_EXTRAFILES}"
if [ -f "$PERFLOOM_EXPORT/perfloom-profile/CONTENTS" ]; then
    CCACHE_EXTRAFILES=$PERFLOOM_EXPORT/perfloom-profile/CONTENTS:$CCACHE_EXTRAFILES
fi
