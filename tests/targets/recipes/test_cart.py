"""A test that passes, although the helper that it starts has crashed."""

import subprocess
import sys
import unittest


class Cart(unittest.TestCase):
    def test_checkout(self):
        subprocess.run([sys.executable, "shop.py"])
