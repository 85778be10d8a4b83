"""sandbox.py kill|trap SYSCALL COMMAND...: runs a command that may not make one system call."""

import ctypes
import os
import sys

ACTIONS = {"allow": 0x7FFF0000, "kill": 0x80000000, "trap": 0x30000}
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ACTIONS["allow"]))
number = seccomp.seccomp_syscall_resolve_name(sys.argv[2].encode())
seccomp.seccomp_rule_add(rules, ctypes.c_uint(ACTIONS[sys.argv[1]]), number, 0)
seccomp.seccomp_load(rules)
os.execv(sys.argv[3], sys.argv[3:])
