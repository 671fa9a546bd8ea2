# Has BOLT rewrite the program and its libraries in place, by the counts in the folder $1. With a
# file as $2, only that one. With $instrument set, it makes them count instead.
counts=${1-} only=${2-}

for name in $bolt_names; do
    bolt=${bolt:-$(command -v "$name" || :)}
done
if [ -z "$bolt" ]; then
    echo "${bolt_names%% *} is not on the PATH, and the tuned build needs it. Install BOLT." >&2
    exit 1
fi
# It looks for its runtime beside its real path.
bolt=$(readlink -f "$bolt")
[ ! -f "$counts/skipped" ] || skipped=$(cat "$counts/skipped")

# NUMBER FILE
lay_out() {
    file=${2%/*}/.libs/${2##*/}
    # libtool leaves a script in the program's place.
    [ -f "$file" ] || file=$2
    if [ -n "$only" ]; then
        file=$only name=${2##*/}
        case ${only##*/} in "$name" | "${name%.so*}".so*) ;; *) return 0 ;; esac
    fi
    if [ ! -f "$file" ] || grep -q '\.bolt\.org\.' "$file"; then return 0; fi
    if [ -n "$instrument" ]; then
        # The file holds the path of its counts, so that is a descriptor of the run's shell.
        rewrite -instrument "-instrumentation-file=/proc/self/fd/9/$1" \
            -instrumentation-file-append-pid
    elif [ -s "$counts/$1.fdata" ]; then
        # BOLT's note would hold this command line, and so this machine's paths.
        rewrite "-data=$counts/$1.fdata" $layout -update-debug-sections -use-gnu-stack -bolt-info=0
    fi
}

rewrite() {
    if "$bolt" "$file" -o "$file.bolt" "$@" ${skipped:+"-skip-funcs=$skipped"} >/dev/null &&
        { [ -n "$instrument" ] || keep_stack; }; then
        # With the file's own time, a later `make check` links nothing again.
        touch -r "$file" "$file.bolt"
        mv -f "$file.bolt" "$file"
    else
        rm -f "$file.bolt"
        exit 1
    fi
}

# `strip` breaks a file whose program headers BOLT has moved. With -use-gnu-stack they stay, but
# BOLT takes the one that keeps the stack from being executable. That is put back in place of the
# header of an empty note, which the link added for this.
keep_stack() {
    stack= spare= at=$(number 32 8) left=$(number 56 2)
    while [ $((left -= 1)) -ge 0 ]; do
        # The type and the size: PT_GNU_STACK, and PT_NOTE.
        case $(number "$at" 4):$(number $((at + 32)) 8) in
            1685382481:*) stack=$at ;;
            4:12) spare=$at ;;
        esac
        at=$((at + 56))
    done
    if [ -z "$stack" ] || [ -z "$spare" ]; then
        echo "$file has no spare program header, so BOLT would make its stack executable." \
            "Its link must go through the compiler wrapper, and have no exempt file." >&2
        return 1
    fi
    dd if="$file" of="$file.bolt" bs=1 skip="$stack" seek="$spare" count=56 conv=notrunc 2>/dev/null
}

number() { od -An -j "$1" -N "$2" -t "u$2" "$file" | tr -d ' '; }

