import fcntl
import os
import struct

FS_IOC_FIEMAP = 0xC020660B
image = os.open("sparse.img", os.O_RDWR | os.O_CREAT)
for extent in range(24):
    os.pwrite(image, b"x", extent << 20)
# It asks for 20 extents, and leaves no room for them.
fcntl.ioctl(image, FS_IOC_FIEMAP, struct.pack("QQIIII", 0, 1 << 40, 0, 0, 20, 0))
