import pytest

from crossfoot.schemas.columns import Table


@pytest.mark.parametrize("distinct", [1, 255, 256, 257])
def test_packing_keeps_each_label(distinct):
    labels = [f"label {number % distinct}" for number in range(600)]
    table = Table("line name")
    for row in enumerate(labels):
        table.add(row)
    table.pack()
    assert list(table.column("name")) == labels
