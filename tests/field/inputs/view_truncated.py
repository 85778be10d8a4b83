import mmap

spool = open("spool.dat", "w+b")
spool.truncate(1 << 16)
view = memoryview(mmap.mmap(spool.fileno(), 0))


class Rotate:
    def __index__(self):
        spool.truncate(0)
        return 20000


print(view[Rotate():][0])
