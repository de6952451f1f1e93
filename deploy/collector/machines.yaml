# The machines that the collector follows. docs/machines.md explains the entries, and how to draft one.
#
# lathe-3:
#   mtconnect: http://10.0.0.7:5000/Mazak03
#   loads: [S1load, Xload, Zload]
#   processes: {3: rough-turn, 9: groove}
