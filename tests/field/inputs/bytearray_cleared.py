received = bytearray(4 << 20)


class Separator:
    def __index__(self):
        received.clear()
        return 10


print(received.find(Separator()))
