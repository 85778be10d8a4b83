import mmap

table = mmap.mmap(-1, 8192)


class LastUse:
    def __index__(self):
        table.close()
        return 40


print(table[LastUse()])
