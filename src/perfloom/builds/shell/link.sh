# Each link of a program gets a library, or a few lines of C. A shared library gets neither, as the
# program that loads it must be the one to choose.
is_program=1
[ "$kind" != archiver ] && [ -n "$works" ] && [ -z "$untouched$preprocesses" ] || is_program=
for word; do
    case $word in
        -c | -S | -r | -fsyntax-only | -shared | --shared | -nostdlib | -Wl,-r | -Wl,-shared) is_program= ;;
    esac
done
if [ -n "$is_program" ]; then
    if [ -n "$link_file" ] && [ ! -f "$(eval "$tool $toolchain_flags -print-file-name=$link_file")" ]; then
        echo "The tuned build needs $link_needs. The compiler finds no $link_file." >&2
        exit 1
    fi
    if [ -n "$link_source" ]; then
        # Apart from the link, whose flags may be for another language or standard.
        object=$(mktemp) || exit
        printf '%s\n' "$link_source" | eval "$tool $toolchain_flags $link_source_flags -xc -c - -o \"\$object\""
        status=$?
        [ "$status" != 0 ] || exec 7<"$object"
        rm -f "$object"
        [ "$status" = 0 ] || exit "$status"
        flags="$flags -Wl,/proc/self/fd/7"
    fi
    flags="$flags $link_words"
fi
