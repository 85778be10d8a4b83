import ctypes

sqlite = ctypes.CDLL("libsqlite3.so.0")
db = ctypes.c_void_p()
sqlite.sqlite3_open(b":memory:", ctypes.byref(db))
Hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
sqlite.sqlite3_commit_hook(db, Hook(lambda context: 0), None)
rows = [bytes([200 + n % 50]) * n for n in range(16, 400)]
sqlite.sqlite3_exec(db, b"create table t(x)", None, None, None)
