import ctypes

dbus = ctypes.CDLL("libdbus-1.so.3")
adapter = b""
dbus.dbus_message_new_method_call(b"org.example.Net", adapter, b"org.example.Wifi", b"Scan")
