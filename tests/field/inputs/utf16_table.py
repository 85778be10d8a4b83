import csv

with open("export.csv", "w", encoding="utf-16") as out:
    out.write("name,total\nlamp,12\n")


def totals(path):
    with open(path, encoding="utf-8") as table:
        return [row["total"] for row in csv.DictReader(table)]


print(totals("export.csv"))
