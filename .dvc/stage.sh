# On Linux the toolwear beside DVC's Python comes first, so its environment need not be activated.
python=$(tr '\0' '\n' 2>/dev/null <"/proc/$PPID/cmdline" | head -n 1)
[ -f "${python%/*}/toolwear" ] && exec "${python%/*}/toolwear" stage "$@"
exec toolwear stage "$@"
