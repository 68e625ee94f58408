import json


def write_table(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_table(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
