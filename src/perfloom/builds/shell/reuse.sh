# Takes a C or C++ object from the folder $PERFLOOM_OBJECTS if a build with the same flags for its
# compiles has left it there, and else leaves it there. Preprocessing shows that the source is the
# same, and writes the dependency files that the build expects.
object= last= is_plain= sources=
for word; do
    case $last in -o) object=$word last= && continue ;; esac
    case $word in
        -c) is_plain=${is_plain:-yes} ;;
        -S | -o?* | @* | -gsplit-dwarf* | -save-temps* | -fmodule* | -*coverage | -include-pch) is_plain=no ;;
        -*) ;;
        *.c | *.cc | *.cpp | *.cxx | *.c++ | *.C) sources=.$sources stem=${word##*/} ;;
    esac
    last=$word
done
if [ "$is_plain$sources$untouched$preprocesses" = yes. ] && [ -d "${PERFLOOM_OBJECTS-}" ]; then
    if [ -n "$object" ]; then named=; else object=${stem%.*}.o named='-o "$object"'; fi
    if eval "$tool \"\$@\" $toolchain_flags $flags -E $named" 2>/dev/null && [ -f "$object" ]; then
        # The scratch folder's name differs. Outside the line markers it makes another object.
        root=$(printf %s "${PERFLOOM_SOURCE%/*}" | sed 's/[]\\%$*.^[]/\\&/g')
        kept=$({ printf '# %s\n' "$name" "$PWD" "$@" && cat "$object"; } | LC_ALL=C sed "/^# /s%$root%%g" | sha1sum)
        kept=$PERFLOOM_OBJECTS/${kept%% *}
        ! cat "$kept" 2>/dev/null >"$object" || exit 0
        rm -f "$object"
        eval "$tool \"\$@\" $toolchain_flags $flags" || exit
        { cp "$object" "$kept.$$" && mv "$kept.$$" "$kept"; } 2>/dev/null
        exit 0
    fi
fi
