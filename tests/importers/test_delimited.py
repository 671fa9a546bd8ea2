import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.core.errors import UserError
from perfloom.importers.delimited import read_table

CLEAN = {"kernel": ["sum", "fft 2d"], "size": [32, 4096], "time": [1.5, 1200.25]}
SAVED = {
    "clean": "kernel,size,time\nsum,32,1.5\nfft 2d,4096,1200.25\n",
    "windows": "\ufeffkernel,size,time\r\nsum,32,1.5\r\nfft 2d,4096,1200.25",
    "german": "sep=;\nkernel;size;time\nsum;32;1,5\nfft 2d;4.096;1.200,25\n",
    "french": "kernel;size;time;\nsum;32;1,5;\nfft\xa02d;4\xa0096;1\xa0200,25;\n",
    "quoted": '"kernel","size","time"\n"sum","32","1.5"\n"fft 2d","4,096","1,200.25"\n',
    "tabs": "kernel\tsize\ttime\nsum\t32\t1.5e0\nfft 2d\t4096\t1.20025E+03\n",
    "aligned": 'kernel    size   time\nsum         32   1.5\n"fft 2d"  4096   1200.25\n',
    "titled": "Results,,\nRun on,Monday,\n,,\nkernel, size, time\n\nsum, 32, 1.5\n,,\n"
    "fft 2d, 4096, 1200.25\n\n",
    "commented": "# by me, today\nkernel,size,time\nsum,32,1.5\n# more\nfft 2d,4096,1200.25\n",
    "indexed": ",kernel,size,time\n0,sum,32,1.5\n1,fft 2d,4096,1200.25\n",
    "joined": "kernel,size,time\nsum,32,1.5\nkernel,size,time\nfft 2d,4096,1200.25\n",
    "units": "kernel,size,time\n,-,[s]\nsum,32,1.5\nfft 2d,4096,1200.25\n",
    "suffixed": "kernel,size,time\nsum,32,1.5 s\nfft 2d,4096,1200.25s\n",
    "markdown": "| kernel | size | time |\n|---|---|---|\n| sum | 32 | 1.5 |\n"
    "| fft 2d | 4096 | 1200.25 |\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, **keys):
        (tmp_path / "t.csv").write_bytes(content.encode())
        return read_table(tmp_path / "t.csv", **keys)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form]).to_dict("list") == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: .* has 1 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: .* has 3 cells"),
        ("a,b\n1,2\n3,4\n5,6O\n", 'line 4: "6O" is not a number'),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: .*quotation"),
        ("a;b\n1;1,234\n2;5,678\n", "line 2: .*`decimal`"),
        ("a;b\n1;1.234\n2;5.678\n", "line 2: .*`decimal`"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4: .*summary"),
        ("a,a\n1,2\n", "line 1: two columns"),
        ("1,2\n3,4\n", "line 1: .*a name for each column"),
        ("a,b\n1,2s\n2,3s\n3,4W\n", "line 4: .*one unit"),
        ("a,b\n1,1e999\n", "line 2: .*too large"),
        ("a,b\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_what_cannot_be_read_for_certain_is_an_error_with_its_line(read, content, message):
    with pytest.raises(UserError, match=rf"t\.csv.*{message}"):
        read(content)


def test_a_column_with_several_units_is_given_in_the_commonest(read):
    assert read("f,n\n800MHz,1\n1.2GHz,2\n2 GHz,3\n")["f"].tolist() == pytest.approx([0.8, 1.2, 2])


def test_missing_numbers_are_empty_but_words_stay_words(read):
    table = read("layout,time,cores\nnone,n/a,4;5\nNA,,6\nrows,FAILED,7;8\ncols,2,1;2\n")
    assert table["layout"].tolist() == ["none", "NA", "rows", "cols"]
    assert table["time"].isna().tolist() == [True, True, True, False]
    assert table["cores"].tolist() == ["4;5", "6", "7;8", "1;2"]


def test_a_column_may_be_declared_to_mix_words_and_numbers(read):
    assert read("u,t\nauto,1\n2,1\n4,1\n", text=["u"])["u"].tolist() == ["auto", "2", "4"]


def test_a_single_column_and_a_single_row_are_tables(read):
    assert read("block size\n32\n64\n").to_dict("list") == {"block size": [32, 64]}
    assert read("a,b\n1,TRUE").to_dict("list") == {"a": [1], "b": [True]}


@given(
    numbers=st.lists(st.floats(-1e30, 1e30), max_size=5),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
)
def test_numbers_keep_every_digit(tmp_path_factory, numbers, style):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    frame = pd.DataFrame({"name": "x", "value": [0.5, *numbers]})
    frame.to_csv(path, sep=style[0], decimal=style[1], index=False)
    assert read_table(path)["value"].tolist() == [0.5, *numbers]


def test_a_stray_unit_is_blamed_on_its_own_line(read):
    with pytest.raises(UserError, match=r'line 3: "66 W" has a unit'):
        read("n,power\n1,23\n2,66 W\n3,40\n")
