# The rest is for a build without perfloom, which must stop where it would not make the winner.
need "$tool"
note() { [ -z "${PERFLOOM_RUN-}" ] || : >>"$PERFLOOM_RUN/$1"; }

output= last= linking=$works objects= folders= libraries=
for word; do
    case $last in -o) output=$word last= && continue ;; esac
    case $word in
        -c | -S | -E | -M | -MM | -fsyntax-only) linking= ;;
        -o?*) output=${word#-o} ;;
        -L?*) folders="$folders${word#-L}$newline" ;;
        -l?*) libraries="$libraries ${word#-l}" ;;
        -*) ;;
        *.o | *.a) [ ! -f "$word" ] || objects="$objects$word$newline" ;;
    esac
    last=$word
done

# `with` keeps the checksums of what was built through it. Anything older must be among them.
refuse_stale_objects() {
    [ -n "${PERFLOOM_RUN-}" ] || return 0
    IFS=$newline
    for folder in $folders; do
        IFS=' '
        for each in $libraries; do
            [ ! -f "$folder/lib$each.a" ] || [ -f "$folder/lib$each.so" ] ||
                objects="$objects$folder/lib$each.a$newline"
        done
        IFS=$newline
    done
    set --
    for each in $objects; do
        [ "$each" -nt "$PERFLOOM_RUN/start" ] || set -- "$@" "$each"
    done
    [ $# = 0 ] || for each in $(cksum -- "$@" | awk 'FILENAME != "-" { known[$1 " " $2]; next }
        !(($1 " " $2) in known) { sub(/^[0-9]+ [0-9]+ /, ""); print }' "$PERFLOOM_RUN/known" -); do
        path=$(readlink -f -- "$each")
        case $path in "$PERFLOOM_SOURCE"/*) path=${path#"$PERFLOOM_SOURCE"/} ;; *) continue ;; esac
        case $newline$prebuilt$newline in *"$newline$path$newline"*) continue ;; esac
        git ls-files --error-unmatch -- "$each" >/dev/null 2>&1 || stale "$path"
    done
    unset IFS
}

# GCC finds counts by an object's path from the top, and says nothing if there are none.
refuse_other_folder() {
    case $output in */*) folder=${output%/*} ;; *) folder=. ;; esac
    [ "${output##*/}" = "${program##*/}" ] && [ -n "$objects$compiles" ] || return 0
    IFS=$newline
    for stem in $(sed -n 's,#,/,g; s,\^,..,g; s,^[0-9]* [0-9]* \(.*\)\.gcda$,\1,p' \
        "$profile/CONTENTS"); do
        stem=$PERFLOOM_SOURCE/$stem
        if [ -n "$compiles" ] && [ "${stem%/*}" -ef "$folder" ]; then unset IFS && return 0; fi
        for each in $objects; do
            if [ "$stem.o" -ef "$each" ]; then unset IFS && return 0; fi
        done
    done
    unset IFS
    # In its own place, a program may well have all of its trained code in archives.
    case $program in */*) own_folder=${program%/*} ;; *) own_folder=. ;; esac
    if [ "$folder" -ef "$PERFLOOM_SOURCE/$own_folder" ]; then
        case $objects in *.a"$newline"*) return 0 ;; esac
    fi
    stop "GCC finds no profile for $output, as its objects are not where they were in training." \
        "Build it as $program under $PERFLOOM_SOURCE, in a build folder of the same name."
}

if [ "$kind" = archiver ]; then
    # Only the members count, as the archive itself is about to be rewritten.
    case $name in *ranlib* | *nm | *nm-*) objects= ;; esac
    objects=$(printf %s "$objects" | grep -v '\.a$') libraries=
    refuse_stale_objects
    eval "exec $tool \"\$@\""
fi

[ -z "$maps" ] || [ -z "$works" ] || set -- "$@" "-ffile-prefix-map=$PERFLOOM_SOURCE=."
if [ -z "$works" ] || [ -n "$preprocesses" ] || [ -n "$untouched" ]; then
    if [ -n "$compiles" ] && [ -z "$preprocesses" ]; then
        if [ -n "$exempt" ]; then note compiled; else note probed; fi
    fi
    linking=
else
    # Flags that the build takes from $CFLAGS arrive only if it does so again.
    what=compiled
    for word in $expected; do
        case " $* " in *" $word "*) ;; *) what=plain ;; esac
    done
    if [ -n "$compiles" ] || [ -z "$linking" ]; then note "$what"; fi
    [ -z "$linking" ] || { note linked && refuse_stale_objects; }
fi

profile=$here/perfloom-profile links_to_profile=
if [ -z "$use_profile" ] || [ -z "$works" ] || [ -n "$untouched" ]; then
    :
elif [ -n "${PERFLOOM_COUNTS-}" ]; then
    flags="$flags $count_profile"
    case " $* " in *" -shared "* | *" -r "* | *" -nostdlib "*) ;; *)
        [ -z "$linking" ] || flags="$flags \"-Wl,\$PERFLOOM_COUNTS.o\""
        ;;
    esac
else
    need_files perfloom-profile
    [ -n "${PERFLOOM_RUN-}" ] || need_same_compiler
    [ -z "$linking" ] || need_contents perfloom-profile
    if [ -n "$counts_by_object" ]; then
        [ -z "$linking" ] || refuse_other_folder
        case $output in "$PERFLOOM_SOURCE"/*)
            # GCC looks for the counts of an object that is named by its full path under that path.
            links_to_profile=$(mktemp -d) || exit
            trap 'rm -rf "$links_to_profile"' EXIT
            trap 'exit 130' HUP INT TERM
            mkdir -p "$links_to_profile${PERFLOOM_SOURCE%/*}" &&
                ln -s "$profile" "$links_to_profile$PERFLOOM_SOURCE" || exit
            profile=$links_to_profile
            ;;
        esac
    fi
    flags="$flags $use_profile"
fi

