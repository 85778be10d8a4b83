import os
import sys
import threading
import time

keyboard, unused = os.pipe()
os.dup2(keyboard, 0)
threading.Thread(target=sys.stdin.buffer.readline, daemon=True).start()
time.sleep(0.1)
