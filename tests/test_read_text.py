"""Delimited text: layouts, spellings and faults. The oracles are the `csv` module and values written by hand."""

import bz2
import csv
import gzip
import io
import random
from datetime import datetime

import pyarrow as pa
import pytest

from sgdcli.errors import DataError, UsageError
from sgdcli.read.batch import Kind, doubts
from sgdcli.read.cells import spelling
from sgdcli.read.formats import parse
from sgdcli.read.origins import lines
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

NUMBER, TEXT, TIME, RAW = Kind.NUMBER, Kind.TEXT, Kind.TIME, Kind.RAW
CLEAN = {"x": [1.5, -2.0, 30.0], "city": ["Oslo", "São Paulo", "Oslo"], "y": [0.0, 1.0, 1.0]}
CLEAN_TEXT = "x,city,y\n1.5,Oslo,0\n-2,São Paulo,1\n30,Oslo,1\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def cells(source, requests):
    batches = list(source.batches(requests, lambda batch: [column.to_pylist() for column in batch.columns]))
    return [[cell for batch in batches for cell in batch[place]] for place in range(len(requests))]


def read(*paths, **flags):
    """Every column, as the kind that the survey gives it."""
    with Source(paths, Reading(**flags)) as source:
        requests = [(name, survey.kind) for name, survey in source.survey().items()]
        return dict(zip(source.names, cells(source, requests), strict=True))


def notes(path, **flags):
    with Source([path], Reading(**flags)) as source:
        cells(source, [(name, survey.kind) for name, survey in source.survey().items()])
        return " ".join(source.notes)


def column(values):
    return "v;k\n" + "".join(f"{value};a\n" for value in values)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_TEXT,
        CLEAN_TEXT.rstrip(),
        "\ufeff" + CLEAN_TEXT,
        CLEAN_TEXT + "\n\n,,\n,,\n",
        *(CLEAN_TEXT.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n  \n")),
        *(CLEAN_TEXT.replace(",", delimiter) for delimiter in (";", "\t", "|", " , ")),
        *(top + CLEAN_TEXT for top in ("Report\n\n", "Report,,\n,,\n", "sep=,\n", "By,me\nOn,2024-01-01\n")),
        CLEAN_TEXT.replace(",", ";").replace(".", ","),
        CLEAN_TEXT.replace("1.5", '"1,5"'),
        CLEAN_TEXT.replace("Oslo", ' "Oslo" '),
        CLEAN_TEXT.replace("ã", "a\N{COMBINING TILDE}").replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN_TEXT.replace("y\n", "y,\n"),
        CLEAN_TEXT.replace("0\n", "0,\n").replace("1\n", "1,\n"),
    ],
)
def test_ways_of_saving_give_the_same_table(save, text):
    assert read(save(text)) == CLEAN


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lambda data: pa.compress(data, "zstd", True)])
def test_compressed_text_is_read_and_refused_when_cut(save, compress):
    assert read(save(compress(CLEAN_TEXT.encode()))) == CLEAN
    assert read(save(compress(b"x\n1\n") + compress(b"2\n"))) == {"x": [1, 2]}
    whole = compress(column(range(200_000)).encode())
    assert read(save(whole))["v"] == list(range(200_000))
    for end in (len(whole) // 2, len(whole) - 2):
        with pytest.raises(DataError, match="cut short"):
            read(save(whole[:end]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_flag(save, encoding):
    path = save(CLEAN_TEXT.encode(encoding))
    assert read(path, encoding=encoding) == CLEAN
    with pytest.raises(DataError, match="--encoding"):
        read(path)


def test_flags_pin_the_layout(save):
    path = save("a~b\nmore\n1 'x y'\n2 'it''s'\n")
    assert read(path, skip_rows=2, delimiter=" ", quote="'", header=False) == {"1": [1, 2], "2": ["x y", "it's"]}
    assert read(save("10,20\n1,2\n"), header=True) == {"10": [1], "20": [2]}


@pytest.mark.parametrize(
    "flags", [{"delimiter": "ab"}, {"delimiter": '"'}, {"quote": ""}, {"encoding": "hex"}, {"date_format": "%Q"}]
)
def test_senseless_flags_are_refused(flags):
    with pytest.raises(UsageError):
        Reading(**flags)


@pytest.mark.parametrize(
    ("text", "expected", "names"),
    [
        ("1.5,a\n2.5,b\n", (), ["1", "2"]),
        ("ham\thi there\nspam\twin\nham\tbye\n", (), ["1", "2"]),
        ("label,text\nham,hi there\nspam,win\n", (), ["label", "text"]),
        ("0,1,2\n0.5,7,1\n", (), ["0", "1", "2"]),
        ("ham,hi\n", ("1", "2"), ["1", "2"]),
        ("1,2,3\n", ("1", "2", "3", "4"), ["1", "2", "3"]),
        ("a,b\na,b\n", ("b",), ["a", "b"]),
        ("AGE,City\n3,x\n", ("age", "city"), ["age", "city"]),
        (",x\n0,5\n1,6\n", (), ["1", "x"]),
    ],
)
def test_header_is_recognised(save, text, expected, names):
    with Source([save(text)], Reading(), expected) as source:
        assert source.names == names


def test_guesses_are_noted(save):
    assert notes(save(CLEAN_TEXT)) == ""
    assert "no header" in notes(save("1.5,2\n3,4\n"))
    assert "1 title row" in notes(save("Report\n" + CLEAN_TEXT))
    assert "decimal comma" in notes(save(column(["1,5", "2"])))
    assert "not thousands" in notes(save(column(["950", "1.200"])))
    assert "2 empty rows" in notes(save(CLEAN_TEXT + ",,\n,,\n"))


@pytest.mark.parametrize("rows", [3, 30_000])
@pytest.mark.parametrize("last", ["Total,,{}\n", '\n,"Grand total:","{:,}.0"\r\n,,\n', "SUM,,{}"])
def test_a_row_of_totals_is_left_out_with_a_warning(save, rows, last):
    text = "n,k,v\n" + "".join(f"{row},a,{row}\n" for row in range(rows)) + last.format(sum(range(rows)))
    with Source([save(text)], Reading(memory="64kB")) as source:
        assert source.survey()["n"].kind is NUMBER
        assert cells(source, [("v", NUMBER)]) == [list(range(rows))]
        assert ["holds totals" in warning for warning in doubts(source.notes)] == [True]


@pytest.mark.parametrize("rows", ["Shell,5\nBP,6\nTotal,4", "Total,5\nBP,6\nBP,6\nTotal,40", "Total,40"])
def test_a_row_that_is_only_called_total_is_data(save, rows):
    assert read(save("firm,v\n" + rows))["firm"][-1] == "Total"
    assert "may hold totals" in notes(save("firm,v\n" + rows))


def test_a_name_that_starts_with_total_is_data(save):
    assert read(save("film,v\nUp,1\nJaws,2\nTotal Recall,9\n"))["v"] == [1, 2, 9]


def test_date_serials_are_dates_where_dates_are_expected(save):
    path = save("date,k\n45306,a\n45306.75,b\n")
    assert "read as plain numbers" in notes(path)
    with Source([path], Reading(), ["date"]) as source:
        assert cells(source, [("date", TIME)]) == [[datetime(2024, 1, 15), datetime(2024, 1, 15, 18)]]
        assert doubts(source.notes)


def test_paired_stray_quotes_in_two_columns_of_text(save):
    with pytest.raises(DataError, match="line 2, a quote does not close"):
        read(save('label,text\nham,"so it\nspam,win now\nham,is 5"\nham,ok\n'))
    assert read(save('label,text\nham,"Hi\nthanks, bye"\nspam,win\n'))["text"] == ["Hi\nthanks, bye", "win"]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1", "", "NA", " n/a ", "NaN", "null", "None", "?"], [1, *[None] * 7]),
        (["TRUE", "false", ""], [1, 0, None]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1\N{NO-BREAK SPACE}234,5"], [1234.5, 1234, 1234.5]),
        (["$12", "-$1.50", "3 €", "($4)"], [12, -1.5, 3, -4]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["(3)", "\N{MINUS SIGN}4", "5-", "+6", "1e3"], [-3, -4, -5, 6, 1000]),
        (["007", "12"], ["007", "12"]),
        (["287130e0", "12345678"], ["287130e0", "12345678"]),
        (["12345678"] * 30 + ["1234567a"], ["12345678"] * 30 + ["1234567a"]),
        (["10000169349117863715", "1"], ["10000169349117863715", "1"]),
        (["1", "2", "3", "A/5", "PC 17"], ["1", "2", "3", "A/5", "PC 17"]),
        (["36 months", "60 months"] * 3, ["36 months", "60 months"] * 3),
        (["1", "-", "\N{EM DASH}", ".", "\\N", "#N/A", "<NA>"], [1, *[None] * 6]),
        (["a", "\\N", "#N/A", "-", "#1 N"], ["a", None, None, "-", "#1 N"]),
        (["01:02:03", "100:00:00.5", "-0:00:30", "1:05 PM"], [3723, 360_000.5, -30, 47_100]),
        (["59:30", "1:02:03", "0:07"], [3570, 3723, 7]),
        (["09:30", "17:45", "00:01"], [34_200, 63_900, 60]),
        (["0 days 00:00:05", "2 days, 1:00:00", "-1 days +23:00:00"], [5, 176_400, -3600]),
        (["PT1H30M", "P1DT2S", "1h 5m", "45m", "12 min", "250ms"], [5400, 86_402, 3900, 2700, 720, 0.25]),
        (["08:00", "17:00"] * 3, ["08:00", "17:00"] * 3),
        (["31.12.84", "01.02.03"], [datetime(1984, 12, 31), datetime(2003, 2, 1)]),
        (["12-31-84", "01-02-03"], [datetime(1984, 12, 31), datetime(2003, 1, 2)]),
        (["84-12-31", "99-01-02"], [datetime(1984, 12, 31), datetime(1999, 1, 2)]),
        (["1/31/41", "1/31/68", "1/31/85"], [datetime(year, 1, 31) for year in (1941, 1968, 1985)]),
        (["1/31/24", "1/31/31", "1/31/45"], [datetime(year, 1, 31) for year in (2024, 2031, 2045)]),
        (["1.2.10", "1.3.11", "2.13.10"], ["1.2.10", "1.3.11", "2.13.10"]),
        (["NA", "None", "Gd"], ["NA", "None", "Gd"]),
        (["2024-01-31", "2024-02-01T03:04:05"], [datetime(2024, 1, 31), datetime(2024, 2, 1, 3, 4, 5)]),
        (["2024-01-31 12:00:00+02:00", ""], [datetime(2024, 1, 31, 10), None]),
        (["01/02/2024", "31/01/2024"], [datetime(2024, 2, 1), datetime(2024, 1, 31)]),
        (["1/2/2024 12:30 AM", "1/31/24 1:05 PM"], [datetime(2024, 1, 2, 0, 30), datetime(2024, 1, 31, 13, 5)]),
        (["3 Feb 2024", "March 4, 2024", "2024/5/6"], [datetime(2024, m, m + 1) for m in (2, 3, 5)]),
    ],
)
def test_cells_as_people_write_them(save, written, values):
    assert read(save(column(written)))["v"] == values


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["1", "2", "oops", "4"], r"data.csv, line 4, column 'v': 'oops'.*--na.*--categorical.*--on-bad-rows skip"),
        ([*range(30), *["missing"] * 30], "line 32, column 'v': 'missing'"),
        ([*range(20_000), "late"], "line 20002, column 'v': 'late'"),
        (["12.5 kg", "3 kg", "7.25 kg"], "'12.5 kg' is not a number"),
        ([f"{n}.5 {'kg' if n % 2 else 'lb'}" for n in range(40)], "'0.5 lb' is not a number"),
        ([f"<0.{n}1" if n % 4 == 0 else f"{n}.25" for n in range(80)], "'<0.01' is not a number"),
        ([*range(100), *["refused", "unsure", "later"] * 10], "'refused' is not a number"),
        (["1,234", "12"], "'1,234'.*--decimal"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024'.*--date-format"),
        (["2024-01-01"] * 9 + ["2024-02-30"], "line 11.*not a date"),
        (["31/01/2024", "01/31/2024"], "line 3.*day first"),
    ],
)
def test_doubtful_cells_stop_the_run(save, written, message):
    with pytest.raises(DataError, match=message):
        read(save(column(written)))


@pytest.mark.parametrize("text", [column(["12.5 kg", "3 kg", "7.25 kg"]), "a,b,c\n" + "1,2\n" * 9])
def test_a_fault_of_every_row_does_not_advise_skipping(save, text):
    with pytest.raises(DataError, match="line 2") as error:
        read(save(text))
    assert "--on-bad-rows" not in str(error.value)


def test_the_century_of_short_years_is_a_doubt_only_if_they_leave_no_gap(save):
    for years, doubtful in (range(1940, 2000), False), (range(1925, 2024), True):
        with Source([save(column(f"31/01/{year % 100:02}" for year in years))], Reading()) as source:
            found = [moment.year for moment in source.survey()["v"].values.to_pylist()]
            assert (found, bool(doubts(source.notes))) == (list(years), doubtful)


def test_a_short_year_may_come_first(save):
    days = [datetime(2024, month, day) for month in (1, 2) for day in range(1, 29)]
    assert read(save(column(f"{day:%y-%m-%d}" for day in days)))["v"] == days


@pytest.mark.parametrize("every", [7, 5000])
def test_quotes_escaped_by_a_backslash(save, every):
    odd = ['a 5" disk, boxed', 'say "hi"', '5"', 'a",b', 'two\nlines, "deep"', '"']
    texts = [odd[row // every % len(odd)] if row % every == 6 else "C:\\plain" for row in range(32_000)]
    written = ('"{}"'.format(text.replace('"', '\\"')) if text in odd else text for text in texts)
    path = save("n,text,k\n" + "".join(f"{row},{text},1\n" for row, text in enumerate(written)))
    assert read(path)["text"] == read(path, memory="1MB")["text"] == texts


def test_a_backslash_before_a_standard_quote_is_text(save):
    texts = ["C:\\dir\\", 'a\\"b', "D:\\"]
    assert read(save('n,text\n1,"C:\\dir\\"\n2,"a\\""b"\n3,"D:\\"\n'))["text"] == texts


@pytest.mark.parametrize(
    "text",
    [
        '    x  city          y\n  1.5  Oslo          0\n -2    "São Paulo"   1  \n\n 30    Oslo          1\n',
        '# x city y\n1.5 Oslo 0\n-2 "São Paulo" 1\n30 Oslo 1',
    ],
)
def test_columns_lined_up_with_spaces(save, text):
    assert read(save(text)) == read(save(text), delimiter=" ") == CLEAN


def test_lined_up_numbers_before_a_tab(save):
    found = read(save('18.0   8\t"ford torino"\n9.5    4\t"vw"\n'))
    assert found == {"1": [18, 9.5], "2": [8, 4], "3": ["ford torino", "vw"]}


def test_one_column_with_spaces_in_it_stays_one(save):
    with Source([save("size\n" + "5 x\n" * 50)], Reading(), ["size"]) as source:
        assert source.names == ["size"]


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_row_names_as_r_writes_them(save, separator):
    lines = ['"x"|"city"|"y"', '"1"|1.5|"Oslo"|0', '"2"|-2|"São Paulo"|1', '"7"|30|"Oslo"|1']
    path = save("\n".join(lines).replace("|", separator))
    assert read(path) == {"1": [1, 2, 7], **CLEAN}
    with Source([path], Reading()) as source:
        assert (source.survey()["1"].index, source.notes) == (True, [])


def test_a_bare_na_is_a_gap_only_where_all_text_is_quoted(save):
    assert read(save('"x","land"\nNA,"NO"\n2,NA\n,"NA"\n')) == {"x": [None, 2, None], "land": ["NO", None, "NA"]}
    assert read(save('name,land\n"Doe, J",NO\n"Roe, R",NA\n'))["land"] == ["NO", "NA"]


def test_any_cut_of_unquoted_messages_reads_as_the_whole(save):
    rng = random.Random(0)
    rare = ['"Back soon, love you"', '"Hi" he said', '"open, and never shut', 'about 5" long', 'ends in a quote"']
    messages = [rng.choice(rare) if row % 37 == 5 else f"well, see you at {row} then" for row in range(1500)]
    labels = ["spam" if row % 60 == 0 else "ham" for row in range(1500)]
    for start, rows in [(0, 1500), (60, 20), *((rng.randrange(1400), rng.choice([3, 30, 100])) for _ in range(60))]:
        own = slice(start, start + rows)
        path = save("".join(f"{label}\t{text}\n" for label, text in zip(labels[own], messages[own], strict=True)))
        assert read(path) == {"1": labels[own], "2": messages[own]}


def test_a_spreadsheet_quotes_cells_of_a_tsv_file_for_their_commas(save):
    assert read(save('n\tname\n1\t"Doe, Jane"\n2\tJohn Roe\n'))["name"] == ["Doe, Jane", "John Roe"]


def test_a_few_bad_rows_leave_the_others_to_arrow(save, monkeypatch):
    rows = [f'{row},"a, b",{row}.5' for row in range(200_000)]
    rows[50_000:200_000:50_000] = ["1,short", '1,"open,2', "1,a,oops"]
    calls = []
    for owner, name in (parse.DelimitedParser, "_fitting_fields"), (spelling, "number"):
        slow = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments, slow=slow: calls.append(1) or slow(*arguments))
    with Source([save("\n".join(["n,text,x", *rows]))], Reading(on_bad_rows="skip"), ["x"]) as source:
        [found] = cells(source, [("x", NUMBER)])
    assert found == [None if row in (50_000, 100_000, 150_000) else row + 0.5 for row in range(200_000)]
    assert len(calls) < 5000


def test_flags_settle_doubtful_cells(save):
    assert read(save(column(["1,234"])), decimal=",")["v"] == [1.234]
    assert read(save(column(["1,234"])), decimal=".")["v"] == [1234]
    assert read(save(column(["01/02/2024"])), date_format="%m/%d/%Y")["v"] == [datetime(2024, 1, 2)]
    assert read(save(column(["20240131"])), date_format="%Y%m%d")["v"] == [datetime(2024, 1, 31)]
    with pytest.raises(DataError, match="--date-format"):
        read(save(column(["01/02/2024"])), on_bad_rows="skip")


def test_one_column_as_several_kinds(save):
    with Source([save(column([" 1.50", "-200.0", "-"]))], Reading(na="-200,-"), ["v"]) as source:
        assert cells(source, [("v", RAW), ("v", NUMBER), ("v", TEXT)]) == [
            [" 1.50", "-200.0", "-"],
            [1.5, None, None],
            ["1.50", None, None],
        ]


def test_rows_are_counted_with_no_requests(save):
    with Source([save(CLEAN_TEXT)], Reading()) as source:
        assert list(source.batches([], lambda batch: (batch.rows, batch.size))) == [(3, source.size)]


def test_gaps_keep_their_rows(save):
    assert read(save("x\n1\n\n3\n")) == {"x": [1, None, 3]}
    assert read(save("\n2\n3\n")) == {"1": [None, 2, 3]}
    assert read(save(",\n2,3\n")) == {"1": [None, 2], "2": [None, 3]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (CLEAN_TEXT + "4,Ro", "line 5, 2 fields instead of 3"),
        (CLEAN_TEXT + "4,Rome,1,9\n", "line 5, 4 fields instead of 3"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ('a,b\n1,"two\nlines"\n\n2,"open\n3,x\n4,y\n', "line 5, a quote does not close"),
        ('a,b\n1,"open\n2,x\n3,"y"\n', "line 2, a quote does not close"),
        ('a,b\n1,"open\n2,x\n3,5"\n', "line 2, a quote does not close"),
        (b"PK\x03\x04\x14\0", "Excel"),
        ('[{"a": 1, "b": 2}]\n', "one object on each line"),
        ('{\n  "a": 1\n}\n', "one object on each line"),
        (b"\xd0\xcf\x11\xe0\xa1", "Excel"),
        ("% By me\n\n@RELATION toy\n@attribute x numeric\n@data\n1\n", "ARFF"),
        pytest.param("1," * 60_000 + "\n", "limit is 50,000", id="wide"),
        pytest.param("a\n" + "x" * (17 << 20), "line 2 is longer", id="long"),
    ],
)
def test_broken_files_are_refused(save, content, message):
    with pytest.raises(DataError, match=message):
        read(save(content))


def test_header_alone_gives_no_rows(save):
    assert read(save("a,b\n")) == read(save("a,b")) == {"a": [], "b": []}


def test_bare_quotes_are_text(save):
    assert read(save('n,size\n1,5" pipe\n2,"a, b"\n'))["size"] == ['5" pipe', "a, b"]
    assert read(save('n\ttext\n1\t"Hi" he said\n2\t"open\n3\tx\n'))["text"] == ['"Hi" he said', '"open', "x"]


def test_skipped_rows_keep_their_places(save):
    path = save('id,x\na,1\nb,oops\nc\nd,"4\ne,5\n')
    with Source([path], Reading(on_bad_rows="skip"), ["x"]) as source:
        [batch] = source.batches([("id", RAW), ("id", TEXT), ("x", NUMBER)], lambda batch: batch)
    assert batch.bad.to_pylist() == [False, True, True, True, False]
    assert [each.to_pylist() for each in batch.columns] == [
        ["a", "b", "", "", "e"],
        ["a", None, None, None, "e"],
        [1, None, None, None, 5],
    ]


def test_files_match_by_name_and_share_one_survey(save):
    first, second = save("day,x\n01/02/2024,\n", "a.csv"), save("x;extra;day\nword;0;13/02/2024\n", "b.csv")
    assert read(first, second) == {"day": [datetime(2024, 2, 1), datetime(2024, 2, 13)], "x": ["", "word"]}
    with pytest.raises(DataError, match=r"c.csv has no column 'day'"):
        read(second, save("x,extra\nb,1\n", "c.csv"))


def random_cell(rng, kind, pinned):
    if kind is NUMBER:
        return rng.choice(["", str(rng.randint(-99, 99)), repr(rng.gauss(0, 1e3))])
    # Separators and line breaks together can spell whole rows, which only a pinned --quote accepts.
    separators, breaks = [",", ";", "\t", "|"], ["\n", "\r\n"]
    letters = ["a", "é", " ", '"', *(separators + breaks if pinned else breaks if rng.random() < 0.5 else [])]
    return "w" + "".join(rng.choices(letters, k=rng.randrange(6))) + "z"


@pytest.mark.parametrize("seed", range(100))
def test_random_tables_cut_at_random_places(save, monkeypatch, seed):
    rng = random.Random(seed)
    kinds = [NUMBER, *rng.choices([NUMBER, TEXT], k=rng.randint(1, 5))]
    rng.shuffle(kinds)
    quote = rng.choice([None, '"'])
    rows = [[random_cell(rng, kind, quote) for kind in kinds] for _ in range(rng.choice([1, 5, 60, 1500]))]
    rows[-1] = [cell or "1" for cell in rows[-1]]
    names = [f"c{place}" for place in range(len(kinds))]
    text, starts = io.StringIO(newline=""), []
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), lineterminator=rng.choice(["\n", "\r\n"]), quoting=quoting)
    for row in [names, *rows]:
        starts.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    path = save(text.getvalue() if seed % 2 else text.getvalue().rstrip("\r\n"))

    read_more, most = lines.Lines.read, rng.choice([len(rows) + 9, 20 * len(rows)])
    monkeypatch.setattr(lines.Lines, "read", lambda self, size=0: read_more(self, rng.randint(1, most)))
    monkeypatch.setattr(parse, "BLOCK_BYTES_A_COLUMN", 1)
    monkeypatch.setattr(parse, "FEWEST_BLOCK_BYTES", rng.choice([10, 100, 1000]))
    with Source([path], Reading(quote=quote, threads=rng.randint(1, 3)), names) as source:
        batches = list(source.batches(list(zip(names, kinds, strict=True)), lambda batch: batch))

    def value(cell, kind):
        return cell if kind is TEXT else float(cell) if cell else None

    got = [row for batch in batches for row in zip(*(each.to_pylist() for each in batch.columns), strict=True)]
    assert got == [tuple(map(value, row, kinds)) for row in rows]
    assert batches[-1].locate(batches[-1].rows - 1) == f"{path}, line {starts[-1]}"


@pytest.mark.parametrize("seed", range(30))
def test_stray_quotes_never_swallow_rows(save, seed):
    rng = random.Random(seed)
    rows = [f"{row},word" for row in range(rng.choice([10, 40_000]))]
    for row in rng.sample(range(len(rows)), 3):
        rows[row] = rng.choice(['{},"word', '{},word"', '{},"a, b"', '{},"word" x']).format(row)
    path = save("\n".join(["n,text", *rows]))
    with Source([path], Reading(on_bad_rows="skip", memory="64kB"), ["n"]) as source:
        [numbers] = cells(source, [("n", NUMBER)])
    broken = ('"word', '"word" x')
    assert numbers == [None if line.endswith(broken) else row for row, line in enumerate(rows)]


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_counted_as_python_splits_them(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(lines, "CACHED_BYTES", rng.randint(1, 9))
    data, end = bytes(rng.choices(b"a\r\n", k=60)), rng.randint(0, 60)
    assert lines.count_lines(data, end) == len((data[:end] + b"a").splitlines()) - 1


@pytest.mark.parametrize("odd_cell", ["x" * 3_000_000, "two\nlines", "S\u00e3o"], ids=["long", "break", "accent"])
def test_an_odd_cell_deep_in_a_large_file(save, monkeypatch, odd_cell):
    monkeypatch.delattr(parse.DelimitedParser, "_mended")  # which goes row by row
    words = ["plain"] * 1_000_000
    words[900_000] = odd_cell
    path = save("n,word\n" + "".join(f'{row},"{word}"\n' for row, word in enumerate(words)))
    assert read(path) == {"n": list(range(len(words))), "word": words}


def test_a_stray_byte_deep_in_a_large_file_is_located(save):
    path = save(b"n,word\n" + b"1,plain\n" * 900_000 + b"2,S\xe3o\n" + b"1,plain\n" * 100_000)
    with pytest.raises(DataError, match="line 900002 is not UTF-8"):
        read(path)


def test_a_mark_within_a_file_reads_the_same_wherever_a_slice_starts(save):
    path = save("id,x\n" + "\ufeffa,1\n" * 300_000)
    with Source([path], Reading(memory="1MB")) as source:
        assert set(cells(source, [("id", RAW)])[0]) == {"\ufeffa"}
