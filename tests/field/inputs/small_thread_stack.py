import json
import threading

# The default of musl.
threading.stack_size(128 << 10)
menu = []
for level in range(900):
    menu = [{"items": menu}] if level % 2 else menu
worker = threading.Thread(target=lambda: print(len(json.dumps(menu)), len(repr(menu))))
worker.start()
worker.join()
