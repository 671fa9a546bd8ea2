# GCC knows a static function that is called through a pointer by its file's path, as that was
# given. So a path into the source becomes one that is the same in every copy of it.
if [ -n "$compiles" ] && [ -z "$untouched$preprocesses" ] && [ -n "${PERFLOOM_SOURCE-}" ]; then
    case $PWD/ in "$PERFLOOM_SOURCE"/*)
        up=./ rest=${PWD#"$PERFLOOM_SOURCE"} changed=
        while [ -n "$rest" ]; do up=$up../ rest=${rest%/*}; done
        # No other path starts like this, so the map below leaves those as they are.
        up=$up./
        for word; do
            shift
            case $word in
                "$PERFLOOM_SOURCE"/*.[cCfF] | "$PERFLOOM_SOURCE"/*.cc | "$PERFLOOM_SOURCE"/*.c[px+][px+])
                    word=$up${word#"$PERFLOOM_SOURCE"/} changed=1
                    ;;
                -I"$PERFLOOM_SOURCE") word=-I$up changed=1 ;;
                -I"$PERFLOOM_SOURCE"/*) word=-I$up${word#-I"$PERFLOOM_SOURCE"/} changed=1 ;;
            esac
            set -- "$@" "$word"
        done
        [ -z "$changed" ] || set -- "$@" "-ffile-prefix-map=$up=./"
        ;;
    esac
fi
