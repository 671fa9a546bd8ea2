if [ -n "$profile_flags" ] && [ -n "$works" ]; then
    profile=${0%/*}/perfloom-profile
    : "${PERFLOOM_SOURCE:?must name the top of the source, or the profile is not found}"
    # GCC looks there for the counts of an object that the build names by its full path.
    if [ -d "$profile" ] && [ ! -e "$profile$PERFLOOM_SOURCE" ]; then
        mkdir -p "$profile${PERFLOOM_SOURCE%/*}"
        ln -sn "$profile" "$profile$PERFLOOM_SOURCE" 2>/dev/null
    fi
    [ -n "$untouched" ] || flags="$flags $profile_flags"
fi
