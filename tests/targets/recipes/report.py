"""After a line of input, takes memory until it is killed."""


def load_rows():
    rows = []
    while True:
        rows.append(b"x" * 1_000_000)


input("waiting\n")
load_rows()
