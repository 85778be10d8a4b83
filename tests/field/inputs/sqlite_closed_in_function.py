import sqlite3

db = sqlite3.connect(":memory:", isolation_level=None)
db.execute("create table audit(line)")


def checked(line):
    if "stop" in line:
        db.close()
    return line


db.create_function("checked", 1, checked)
db.executemany("insert into audit values(checked(?))", [("start",), ("stop",), ("more",)])
