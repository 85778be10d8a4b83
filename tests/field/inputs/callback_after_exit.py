import ctypes


@ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)
def goodbye(status, context):
    print("closing")


ctypes.pythonapi.Py_IncRef(ctypes.py_object(goodbye))
ctypes.CDLL(None).on_exit(goodbye, None)
