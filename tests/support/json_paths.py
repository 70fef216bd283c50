"""Changes one value in nested dictionaries and lists."""

DELETE = object()


def change(place, path, value):
    """`path` is keys and positions, joined by slashes."""
    *steps, last = [int(each) if each.isdigit() else each for each in path.split("/")]
    for step in steps:
        place = place[step]
    if value is DELETE:
        del place[last]
    else:
        place[last] = value
