#!/bin/sh
# renew.sh [INPUT...]
# Records the profile again, on today's source and with today's compiler. It builds and trains in
# a copy of the source, on these inputs or else on those of the study. If anything fails, the old
# profile stays. $PERFLOOM_LAUNCHER replaces what starts the program: an emulator, or mpirun.
set -eu
here=$(dirname -- "$(readlink -f -- "$0")")
. "$here/recipe.sh"
. "$here/training.sh"
top=$(find_top)
work=$(readlink -f "$(mktemp -d)")
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
copy=$work/source export=$work/export
[ -w "$here" ] || stop "cannot write in $here."
mkdir "$work/inputs" "$work/bin"
cp -RP "$here" "$export"
chmod -R u+w "$export"

# A copy of the source without what earlier builds left in it.
fresh_copy() {
    rm -rf "$copy"
    mkdir "$copy"
    (
        cd "$top"
        # As in the study, what git ignores is left out, unless the build starts from it.
        if [ -z "$takes_ignored" ] && [ -n "$(git ls-files 2>/dev/null | head -n 1)" ] &&
            ! git check-ignore -q configure; then
            { git ls-files -z --recurse-submodules && git ls-files -zo --exclude-standard; } |
                xargs -0 sh -c 'for f; do [ ! -e "$f" ] || printf "./%s\0" "$f"; done' sh
        else
            find . \( -name .git -o -type d -exec test -f {}/store/format \; \) -prune -o -print0
        fi | tar -cf - --null --no-recursion -T -
    ) | tar -xf - -C "$copy"
    cd "$copy"
    chmod -R u+w .
    # A build may ask git for its version.
    if repository=$(git -C "$top" rev-parse --show-toplevel 2>/dev/null) &&
        git clone -q --shared --no-checkout "$repository" "$work/clone" 2>/dev/null; then
        mv "$work/clone/.git" . && rmdir "$work/clone"
        git reset -q 2>/dev/null || :
    fi
    find . -mindepth 2 \( -name CMakeCache.txt -o -name meson-private \) -prune -print |
        while IFS= read -r each; do rm -rf "${each%/*}"; done
    rm -rf CMakeCache.txt CMakeFiles .perfloom-wrapper
    { find . -name '*.o' -o -name '*.lo' -o -name '*.a' -o -name '*.la' && echo "$products"; } |
        while IFS= read -r each; do
            case $newline$prebuilt$newline in *"$newline${each#./}$newline"*) continue ;; esac
            git -C "$top" ls-files --error-unmatch -- "$each" >/dev/null 2>&1 || rm -f "$each"
        done
}

# Each gets a folder of its own, and the name that it had in the study's runs.
count=0
add_input() {
    [ -e "$1" ] || stop "the training input $1 does not exist. Name others: $0 INPUT..."
    suffix=$(printf %s "${1##*/}" | grep -oE '(\.[A-Za-z0-9]+)+$' || :)
    mkdir "$work/inputs/$((count += 1))"
    cp -RL -- "$1" "$work/inputs/$count/dataset$suffix"
}
add_printed_input() {
    mkdir "$work/inputs/$((count += 1))"
    (fresh_copy && PERFLOOM_SOURCE=$copy sh -euc "$1") >"$work/inputs/$count/dataset" ||
        stop "the command that prints a training input failed: $1"
}
lacks_input() {
    stop "the study trained on $1, which is not in the project. Name the inputs: $0 INPUT..."
}
if [ $# = 0 ]; then add_inputs; fi
for each; do add_input "${each%/}"; done
[ "$count" != 0 ] || mkdir "$work/inputs/none"

build() {
    fresh_copy
    export CCACHE_DISABLE=1 PERFLOOM_RENEWING=1
    { [ -z "$setup_command" ] || PERFLOOM_SETUP=1 "$export/with" sh -euc "$setup_command"; } &&
        "$export/with" sh -euc "$build_command" || stop "the build failed. The old profile stays."
}

train() {
    file=$copy/$program
    # libtool leaves a script in the program's place.
    [ ! -f "${file%/*}/.libs/${file##*/}" ] || file=${file%/*}/.libs/${file##*/}
    libraries=$(echo "$products" | sed 1d | while IFS= read -r each; do
        printf %s: "$(dirname "$copy/$each")"
    done)${LD_LIBRARY_PATH-}
    printf '#!/bin/sh\nexec %s "$PERFLOOM_PROGRAM" "$@" 9<"$PERFLOOM_OUT"\n' "${PERFLOOM_LAUNCHER-$launcher}" \
        >"$work/bin/perfloom-program"
    chmod +x "$work/bin/perfloom-program"
    for folder in "$work/inputs"/*; do (
        export PROGRAM=perfloom-program PERFLOOM_PROGRAM="$file" PERFLOOM_SOURCE="$copy"
        export PERFLOOM_OUT="$counts"
        export PATH="$work/bin:$PATH" LD_LIBRARY_PATH="${libraries%:}"
        for each in "$folder"/dataset*; do
            [ -e "$each" ] || continue
            export DATASET="${each##*/}"
            rm -rf "$DATASET"
            cp -R "$each" .
        done
        export_parameters
        status=0
        set -- sh -euc "$run_command"
        [ -z "$serve_command" ] || set -- env PERFLOOM_TRAINING=1 ${preload:+"LD_PRELOAD=$preload"} \
            "$work/bin/serve" "$work/served" "$work" "$serve_seconds" \
            "$serve_command" "$ready_command" "$stop_command" "$run_command"
        "$@" </dev/null >/dev/null 9<"$counts" || status=$?
        case " 0 $exit_codes " in *" $status "*) ;; *)
            stop "the training run exited with status $status. The old profile stays."
            ;;
        esac
    ) done
}

no_counts() {
    stop "the training run wrote no profile, as after a signal. The old profile stays."
}

list_contents() (
    cd "$1"
    find . -type f ! -name CONTENTS | cut -c3- | LC_ALL=C sort | tr '\n' '\0' |
        xargs -0 cksum -- >CONTENTS
)

counts=$work/counts renewed= preload=
[ -z "$serve_command" ] || cc -O1 "$here/serve.c" -o "$work/bin/serve" ||
    stop "cc cannot build the tool that starts the server."
if [ -n "$use_profile" ]; then
    new=$export/perfloom-profile
    rm -rf "$new"
    PERFLOOM_SETUP=1 "$export/bin/$compiler_name" -O1 -fPIC -xc -c "$here/counting.c" -o "$counts.o"
    (PERFLOOM_COUNTS=$counts LLVM_PROFILE_FILE=/dev/null && export PERFLOOM_COUNTS LLVM_PROFILE_FILE &&
        build) || exit
    # What the build's own tools counted is not wanted.
    rm -rf "$counts"
    mkdir "$counts" "$new"
    (cd "$copy" && unset GCOV_PREFIX && export LLVM_PROFILE_FILE="$counts/%m.profraw" && train)
    [ -n "$(find "$counts" -type f -size +0)" ] || no_counts
    merge_counts || stop "the counts could not be merged. The old profile stays."
    version_of_compiler >"$new/compiler"
    list_contents "$new"
    renewed=perfloom-profile
fi

# Also without a layout, so that a profile which does not build replaces nothing.
(build) || exit
if [ -n "$layout" ]; then
    new=$export/$layout
    rm -rf "$counts"
    mkdir -p "$counts" "$new"
    cd "$copy"
    PERFLOOM_INSTRUMENT=1 sh -e "$export/layout.sh" "$new" ||
        stop "the program could not be made to count. The old profile stays."
    if [ -n "$serve_command" ]; then
        cc -O1 -DPRELOADED -shared -fPIC "$here/counting.c" -o "$work/bin/counting.so"
        preload=$work/bin/counting.so
    fi
    train
    [ -n "$(find "$counts" -type f -size +0)" ] || no_counts
    merge_layout
    list_contents "$new"
    renewed="$renewed $layout"
fi

# Copied first and then renamed, so that a full disk or Ctrl-C leaves no half of a profile.
staged=$(mktemp -d "$here/.renewing.XXXXXX")
trap 'chmod -R u+w "$work"; rm -rf "$work" "$staged"' EXIT
for each in $renewed; do cp -R "$export/$each" "$staged/$each"; done
trap '' HUP INT TERM
for each in $renewed; do
    [ ! -e "$here/$each" ] || mv "$here/$each" "$staged/$each.old"
    mv "$staged/$each" "$here/$each"
done
echo "Renewed the profile in $here. Commit it, and clean the build before the next one."
