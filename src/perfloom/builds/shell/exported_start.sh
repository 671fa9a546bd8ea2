here=${0%/*}/..
case $here in /*) ;; *) here=$PWD/$here ;; esac
here=${here%/bin/..}
. "$here/recipe.sh" || exit
# The compiler believes $PWD, and the profile and the names of files go by the real path.
cd -P . || exit
PERFLOOM_SOURCE=${PERFLOOM_SOURCE:-$(find_top)}
