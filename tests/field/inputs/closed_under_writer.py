import sqlite3
import threading
import time

db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
db.execute("create table readings(n)")


def sensor():
    for n in range(500):
        time.sleep(0.002)
        yield (n,)


writer = threading.Thread(target=db.executemany, args=["insert into readings values(?)", sensor()])
writer.start()
time.sleep(0.05)
db.close()
writer.join()
