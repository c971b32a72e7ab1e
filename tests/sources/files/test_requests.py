"""Which columns a fit asks a file for."""

from contextlib import ExitStack

from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import Request, read_files
from sureline.sources.files.sources import find_sources


def kinds(tmp_path, request):
    (tmp_path / "t.csv").write_text("dose,site,y\n10 mg,a,1\n20 mg,b,2\n10 mg,a,4\n")
    with ExitStack() as cleanup:
        table = read_files(find_sources([tmp_path / "t.csv"], cleanup), request, ReadOptions(), cleanup)
    return [(column.name, column.kind) for column in table.features], list(table.roles), table.origin.implicit


def test_columns_can_be_read_without_roles(tmp_path):
    assert kinds(tmp_path, Request(None, ("Y", "dose"))) == ([("y", "number"), ("dose", "category")], [], False)


def test_the_others_follow_those_named_and_doses_can_be_numbers(tmp_path):
    request = Request(None, ("y",), others=True, numeric=("dose", "site"))
    assert kinds(tmp_path, request) == ([("y", "number"), ("dose", "number"), ("site", "category")], [], True)
