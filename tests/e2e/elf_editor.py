"""Changes the sections of an ELF file in ways that no tool would. The loader never reads them."""

import struct

FIELDS = "name type flags address offset size link info alignment entry_size".split()
HEADER = struct.Struct("<IIQQQQIIQQ")
COMPRESSED = 0x800


class ElfEditor:
    def __init__(self, path):
        self.path = path
        contents = path.read_bytes()
        (self.table,) = struct.unpack_from("<Q", contents, 0x28)
        count, names = struct.unpack_from("<HH", contents, 0x3C)
        headers = [
            dict(zip(FIELDS, HEADER.unpack_from(contents, self.table + i * HEADER.size)), index=i)
            for i in range(count)
        ]
        strings = contents[headers[names]["offset"] :]
        self.sections = {strings[h["name"] :].split(b"\0", 1)[0].decode(): h for h in headers}

    def write(self, offset, data):
        with open(self.path, "r+b") as file:
            file.seek(offset)
            file.write(data)

    def read(self, name):
        header = self.sections[name]
        return self.path.read_bytes()[header["offset"] :][: header["size"]]

    def set(self, name, **fields):
        header = self.sections[name]
        header.update(fields)
        packed = HEADER.pack(*(header[field] for field in FIELDS))
        self.write(self.table + header["index"] * HEADER.size, packed)

    def end(self):
        return (self.path.stat().st_size + 15) // 16 * 16

    def replace(self, name, data, **fields):
        self.set(name, offset=self.end(), size=len(data), **fields)
        self.write(self.end(), data)

    def replace_with_hole(self, name, size):
        self.set(name, offset=self.end(), size=size)
        self.write(self.end() + size - 1, b"\0")
