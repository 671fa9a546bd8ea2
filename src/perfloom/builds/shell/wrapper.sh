# Stands in for the compilers and the archiver, by the name that it is called under. A compile or
# a link keeps the project's own flags, and gets those above after them.
#   PERFLOOM_SOURCE  the top of the source, which is kept out of __FILE__ and debug information
#   PERFLOOM_SETUP   if set, every call counts as a probe
#   PERFLOOM_LOG     a file that gets a line of the project's own flags for each compile
# A usual call starts no other process than the compiler.
set -f
name=${0##*/}

# The real tools may call each other by these names, as mpicc, gcc-ar and ccache do.
rest=
IFS=:
for folder in $PATH; do
    [ "$folder" -ef "${0%/*}" ] || rest=$rest:$folder
done
unset IFS
PATH=${rest#:}

is_exempt() {
    case $1 in */*) folder=${1%/*}/ ;; *) folder=. ;; esac
    path=$(CDPATH= cd -- "$folder" 2>/dev/null && pwd -P)/${1##*/}
    path=${path#"${PERFLOOM_SOURCE-}"/}
    eval "set -- $exempt"
    for pattern; do
        case $path in $pattern | */$pattern) return 0 ;; esac
    done
    return 1
}

scan() {
    for word; do
        case $word in
            @*) [ ! -f "${word#@}" ] || scan $(tr -d "\"'" <"${word#@}") ;;
            -O* | -f* | -m* | -DNDEBUG | --param=*) own="$own $word" ;;
            -E | -M | -MM) preprocesses=1 ;;
            -D__NVCC__ | -D__CUDA_ARCH__=*) from_nvcc=1 ;;
            -c | -o* | -shared) works=1 ;;
            -) untouched=1 ;;
            -*) ;;
            /dev/null | conftest* | */conftest.* | */meson-private/*) untouched=1 ;;
            *.[cCfFS] | *.cc | *.cpp | *.cxx | *.c++ | *.[fF][0-9][0-9] | *.for)
                works=1 compiles=1
                if [ -n "$exempt" ] && is_exempt "$word"; then untouched=1; fi
                ;;
            *.o | *.a) works=1 ;;
        esac
    done
}

own= works= compiles= preprocesses= from_nvcc= untouched=${PERFLOOM_SETUP-}
choose "$name"
[ "$kind" != plain ] || eval "exec $tool \"\$@\""
scan "$@"

# What a configure step finds out must not depend on the flags under test.
case $PWD in
    */CMakeFiles/CMakeTmp* | */CMakeFiles/CMakeScratch/* | */CMakeFiles/*/CompilerId* | */meson-private*)
        untouched=1
        ;;
esac
# The words of the caller's command line, run together: "/bin/sh./configure--static".
caller=
{ read -r caller <"/proc/$PPID/cmdline"; } 2>/dev/null
case $caller in *configure*)
    case ${caller%%configure*} in *" "*) ;; *sh | *sh./ | *sh../ | *sh/*/) untouched=1 ;; esac
    ;;
esac

# nvcc puts the GPU's code into each object under one name, and LTO would merge those.
[ -z "$from_nvcc" ] || flags="$flags -fno-lto"

if [ -n "$maps_paths" ] && [ -n "${PERFLOOM_SOURCE-}" ] && [ -n "$works" ]; then
    set -- "$@" "-ffile-prefix-map=$PERFLOOM_SOURCE=."
fi
if [ -n "$untouched" ] || [ -z "$works" ]; then
    flags=
elif [ -n "$compiles" ] && [ -z "$preprocesses" ] && [ -n "${PERFLOOM_LOG-}" ]; then
    printf '%s\n' "$own" >>"$PERFLOOM_LOG"
fi
