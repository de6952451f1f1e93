# An earlier stage of this run may have done this one's work, which spares starting Python.
[ -e ".toolwear/done/$1@$2.$PPID" ] && exit 0

# DVC is this script's parent. On Linux the toolwear beside its Python comes first, activated or not.
python=$(tr '\0' '\n' 2>/dev/null <"/proc/$PPID/cmdline" | head -n 1)
[ -f "${python%/*}/toolwear" ] && exec "${python%/*}/toolwear" stage "$@"
exec toolwear stage "$@"
