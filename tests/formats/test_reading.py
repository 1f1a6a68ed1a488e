import gzip
import random
import re
import tracemalloc
from pathlib import Path

import pytest
from sample_files import LEAK, PUMP, TEXTS, numbered, read

import bucketwise as bw
from bucketwise.formats import source
from bucketwise.formats.files import FORMATS
from bucketwise.formats.parsing import markup

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
every_format = pytest.mark.parametrize("suffix", TEXTS)


def expected(suffix):
    return numbered(PUMP) if suffix in ("uai", "fg") else PUMP


def edited(folder, suffix, old, new):
    assert old in TEXTS[suffix]
    return read(folder, f"pump.{suffix}", TEXTS[suffix].replace(old, new, 1))


@every_format
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_format_gives_the_same_tables(tmp_path, suffix, newline):
    text = TEXTS[suffix].replace("\n", newline)
    assert read(tmp_path, f"pump.{suffix}", text) == expected(suffix)
    marked = "\ufeff" + text.replace("ISO-8859-1", "UTF-8").rstrip()
    assert read(tmp_path, f"PUMP.{suffix.upper()}.GZ", gzip.compress(marked.encode())) == expected(suffix)


@every_format
@pytest.mark.parametrize("wrong", ["-0.5", "nan", "inf", "0_5", "1e-400", "half"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_wrong_entry_is_refused_on_its_line(tmp_path, suffix, wrong, newline):
    before, _, after = TEXTS[suffix].partition("0.625")
    with pytest.raises(bw.ModelError, match=rf"pump\.{suffix}:{before.count(chr(10)) + 1}: "):
        read(tmp_path, f"pump.{suffix}", (before + wrong + after).replace("\n", newline))


@pytest.mark.parametrize("suffix", sorted(TEXTS.keys() - {"uai", "fg", "net"}))
def test_a_row_that_does_not_sum_to_one_is_named_with_its_line(tmp_path, suffix):
    line = TEXTS[suffix].partition("0.625")[0].count("\n") + 1
    with pytest.raises(bw.ModelError, match=rf":{line}: P\(Leak \| Seal=worn, Load=low\) sums to 0.5;") as caught:
        edited(tmp_path, suffix, "0.625", "0.125")
    assert (caught.value.variable, caught.value.row) == ("Leak", (1, 0))


@pytest.mark.parametrize(
    "body",
    [
        "table 0.9375 0.875 0.75 0.625 0.5 0.125 /* ; 9 */ 6.25E-2 0.125 0.25 0.375 0.5 0.875 ;",
        'property "a (b}; c"; ("worn" "high") .125 .875; (new,low).9375,.0625; default 0.5 0.5; // (x) 1;\n'
        "(worn, low) 0.625 0.375; (new mid) 0.875 0.125; (new, high) 0.75 0.25;",
    ],
)
def test_bif_tables_defaults_and_properties(tmp_path, body):
    head = TEXTS["bif"].partition("probability ( Leak")[0]
    assert read(tmp_path, "pump.bif", f'probability ( "Leak" "Seal" "Load" ) {{ {body} }}\n{head}') == PUMP


def test_bare_bif_labels_may_hold_symbols_and_spaces(tmp_path):
    text = TEXTS["bif"].replace("low", "very low").replace("mid", ">=5.0/a:b")
    model = read(tmp_path, "pump.bif", text)
    assert model.table("Leak")["worn", "very low", "yes"] == 0.375
    assert model.table("Leak")["new", ">=5.0/a:b", "yes"] == 0.125


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("bif", "  (worn, mid) 0.5, 0.5;\n", "", r":8: the row P\(Leak \| Seal=worn, Load=mid\) is missing"),
        ("bif", "(worn, mid)", "(worn, low)", r":12: P\(Leak \| Seal=worn, Load=low\) is given twice"),
        ("bif", "(worn, mid)", "(worn, 1)", ":12: Load has no state '1'"),
        ("bif", "(worn, mid)", "(worn)", ":12: this row of Leak names 1 states"),
        ("bif", "0.5, 0.5;", "0.5, 0.25, 0.25;", ":12: .* has 3 numbers and needs 2"),
        ("bif", "| Seal,", "| Sael,", ":8: 'Sael' is not declared. Did you mean 'Seal'"),
        ("bif", "| Seal,", "| Leak,", "list Leak twice"),
        ("bif", "[ 3 ]", "[ 4 ]", ":4: Load declares 4 states and lists 3"),
        ("bif", "discrete [ 3 ]", "continuous", ":4: Load needs one type"),
        ("bif", "variable Load", "variable Seal", ":4: Seal is declared twice"),
        ("bif", "( Seal ) { table", "( Seal | Leak ) { default", "cycle"),
        ("bif", "probability ( Seal ) { table 0.75, 0.25; }", "", ":3: Seal has no table"),
        ("bif", "probability ( Load )", "probability (Seal) {table 1 0;} probability (Load)", "two different"),
        ("dsc", "(1, 2)", "(1, 3)", ":13: Load has no state '3'"),
        ("net", "discrete node", "continuous node", ":3: Load is a node of the kind 'continuous'"),
        ("net", "data = (0.75 0.25);", "model_data = (Binomial(1, 0.2));", "Seal has an expression"),
        ("net", "(0.75 0.25);", "(0.75 0.25); data = (0.5 0.5);", "data is given twice"),
        ("net", '}"; states', '}" states', "a ';' is missing"),
        ("net", "(Leak | Seal", "(Leak Seal |", "belongs to one node"),
        ("dne", "states = (new, worn);", "discrete = FALSE;", "discrete is given twice"),
        ("dne", "states = (low, mid, high);", "discrete = FALSE;", "Load is continuous"),
        ("dne", "node Leak", "nod Leak", ":9: expected 'node' and found 'nod'"),
        ("dne", "node Leak", "autoupdate = TRUE node Leak", "';' is missing before a node"),
        ("dne", "inputs = (, L);", "delays = (0, 1);", "dynamic"),
        ("dne", "probs = (0.75, 0.25);", 'equation = "p(Seal)";', "Seal has an equation and no table"),
        ("dne", "0.625, 0.375, 0.5, 0.5, 0.125, 0.875", "", "has 6 numbers and needs 12"),
        ("xmlbif", "</NETWORK>", "", ":13: this is not well-formed XML"),
        ("xmlbif", "<OUTCOME>new</OUTCOME>", "<VALUE>new</VALUE>", ":4: <VALUE> belongs to the 1998 dialect"),
        ("xmlbif", "<!ELEMENT", '<!ENTITY a "aaaa"><!ENTITY b "&a;&a;"><!ELEMENT', ":2: the entity a is not read"),
        ("xmlbif", "<!ELEMENT", '<!ENTITY a SYSTEM "pump.xmlbif"><!ELEMENT', ":2: the entity a is not read"),
        ("xmlbif", '"1.0"?', '"1.0" encoding="none"?', "declared encoding"),
        ("xdsl", "</nodes>", '<equation id="Heat"/></nodes>', "Heat is a node of the kind 'equation'"),
        ("xdsl", "</nodes>", '</nodes><dynamic><cpt id="Seal" order="1"/></dynamic>', 'Seal is not a .*"plate"'),
        ("xdsl", "<genie>", '<genie app="aGrUM 99.0.0">', "order of the rows in its XDSL tables is not known"),
        ("erg", "no yes", "no", "9 words follow the tables"),
        ("uai", "BAYES", "BAYS", ":1: expected MARKOV, BAYES or ID"),
        ("uai", "3 0 1 2", "3 0 1 3", ":7: found 3 for a variable of a scope"),
        ("uai", "3 0 1 2", "3 0 1.5 2", ":7: found 1.5 for a variable of a scope"),
        ("uai", "3 0 1 2", "3 0 1 0", ":7: this scope lists a variable twice"),
        ("uai", "12\n", "11\n", ":11: table 2 declares 11 entries and its scope needs 12"),
        ("uai", " 0.125 0.875", " 0.125", ":13: expected the rest of a table and found the end of the file"),
        ("uai", " 0.125 0.875", " 0.125 0.875\n1", ":14: the file goes on"),
        ("fg", "11 0.875", "9 0.875", "lists an index twice"),
        ("fg", "11 0.875", "12 0.875", ":12: expected an index from 0 to 11"),
        ("fg", "2 2 3 2", "2 3 2 2", "variable 0 has 3 states here and 2 before"),
    ],
)
def test_a_fault_is_refused_with_its_cause(tmp_path, suffix, old, new, message):
    with pytest.raises(bw.ModelError, match=message):
        edited(tmp_path, suffix, old, new)


def test_bytes_that_are_not_utf8_matter_only_in_names(tmp_path):
    assert read(tmp_path, "a.net", TEXTS["net"].replace("sure", "sûr").encode("latin-1")) == PUMP
    for encoding in ("latin-1", "utf-16"):
        with pytest.raises(bw.ModelError, match="UTF-8"):
            read(tmp_path, "a.net", TEXTS["net"].replace("worn", "usé").encode(encoding))
    declared = read(tmp_path, "a.xdsl", TEXTS["xdsl"].replace("worn", "usé").encode("latin-1"))
    assert declared.variable("Seal").states == ("new", "usé")


def test_a_hugin_class_without_instances_is_a_network(tmp_path):
    body = TEXTS["net"].partition("\n")[2]
    assert read(tmp_path, "a.net", f"class pump {{ inputs = (); outputs = ();\n{body} }}") == PUMP
    with pytest.raises(bw.ModelError, match="part is a node of the kind 'instance'"):
        read(tmp_path, "a.net", f"class pump {{ instance part : other () {{ }}\n{body} }}")


def test_functions_list_one_state_for_each_row_with_the_last_parent_fastest(tmp_path):
    results = ["no", "no", "yes", "no", "yes", "yes"]
    netica = re.sub(
        r"probs = \(0.9375.*?\);", f"functable = ({', '.join(results[:-1])}, #1);", TEXTS["dne"], flags=re.S
    )
    genie = re.sub(
        r'<cpt id="Leak">(.*?)<prob.*?</cpt>',
        rf'<deterministic id="Leak">\1<resultingstates>{" ".join(results)}</resultingstates></deterministic>',
        TEXTS["xdsl"],
        flags=re.S,
    )
    for model in (read(tmp_path, "a.dne", netica), read(tmp_path, "a.xdsl", genie)):
        assert model.table(LEAK).condition({"Leak": "yes"}).values.tolist() == [[0, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ("levels = (1, 2, 4);", ("1", "2", "4")),
        ("discrete = FALSE; levels = (0, 1, 2, INFINITY);", ("0 to 1", "1 to 2", "2 to inf")),
        ('statetitles = ("a b", "c", "d");', ("a b", "c", "d")),
        ("numstates = 3;", ("0", "1", "2")),
    ],
)
def test_netica_states_without_names(tmp_path, fields, states):
    assert edited(tmp_path, "dne", "states = (low, mid, high);", fields).variable("Load").states == states


def test_libdai_keeps_its_labels_and_omits_zeros(tmp_path):
    model = read(tmp_path, "a.fg", "1\n\n2\n7 2\n2 3\n2\n1 4\n4 5\n")
    assert model.names == ("2", "7")
    assert model.factors[0].values.tolist() == [[0, 0, 5], [4, 0, 0]]


def test_uai_tables_stay_as_written(tmp_path):
    model = read(tmp_path, "a.uai", "BAYES 2 2 3 2 0 1 0  1 2.5  2 0 1e300")
    assert [factor.values.tolist() for factor in model.factors] == [2.5, [0, 1e300]]
    assert model.names == ("0", "1")


def test_numbers_are_read_as_python_reads_them(tmp_path):
    rng = random.Random(0)
    words = [
        f"{rng.random() * 10 ** rng.randint(-8, 18):.{rng.randint(0, 19)}{rng.choice('feEg')}}" for _ in range(9000)
    ]
    words += ["+.5", "5.", "0e-999", "-0", "0.000", "4.9e-324", "1.7976931348623157e308", "9007199254740993"]
    model = read(tmp_path, "a.uai", f"MARKOV 1 {len(words)} 1 1 0 {len(words)}\xa0{' '.join(words)}")
    assert model.factors[0].values.tolist() == list(map(float, words))


@pytest.mark.parametrize("word", [".", "-", "1.2.3", "1e", "0x1", "1_0", "1-2", "\N{MINUS SIGN}1", "1e-999"])
def test_a_word_that_is_no_number_is_named(tmp_path, word):
    with pytest.raises(bw.ModelError, match=":2: .*" + re.escape(repr(word))):
        read(tmp_path, "a.uai", f"MARKOV 1 2 1 1 0 2\n1 {word}")


WIDE = "".join(f"variable v{n} {{ type discrete [2] {{a, b}}; }}\n" for n in range(41))
WIDE += f"probability (v40 | {', '.join(f'v{n}' for n in range(40))}) {{ BODY }}"
HUGE = {
    "default.bif": WIDE.replace("BODY", "default 0.5 0.5;"),
    "rows.bif": WIDE.replace("BODY", f"({', '.join('a' * 40)}) 0.5 0.5;"),
    "table.bif": WIDE.replace("BODY", "table 0.5 0.5;"),
    "variables.uai": "MARKOV 99999999999 2 2",
    "tables.uai": "MARKOV 1 2 99999999999 1 0",
    "states.uai": f"MARKOV 99 {' '.join(str(1_000_000 + n) for n in range(99))} 0",
    "table.uai": f"MARKOV 40 {'2 ' * 40} 1 40 {' '.join(map(str, range(40)))} {2**40} 1 1",
    "sparse.fg": f"1 40 {' '.join(map(str, range(40)))} {'2 ' * 40} 0",
    "states.dne": "bnet a { node b { numstates = 999999999; }; };",
}


@pytest.mark.parametrize("name", HUGE)
def test_a_small_file_that_claims_much_is_refused_in_little_memory(tmp_path, name):
    read(tmp_path, name, TEXTS[name.partition(".")[2]])  # so that imports do not count
    tracemalloc.start()
    try:
        with pytest.raises(bw.ModelError):
            read(tmp_path, name, HUGE[name])
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_the_size_limit_applies_after_decompression(tmp_path):
    block = TEXTS["bif"].ljust(source.BLOCK + 1).encode()
    for name, pack in (("a.bif", bytes), ("a.bif.gz", gzip.compress)):
        assert read(tmp_path, name, pack(block)) == PUMP
    with open(tmp_path / "a.bif", "ab") as file:
        file.truncate(source.MAX_BYTES + 1)
    (tmp_path / "a.bif.gz").write_bytes(gzip.compress(block) * (source.MAX_BYTES // source.BLOCK))
    for name in ("a.bif", "a.bif.gz"):
        with pytest.raises(bw.ModelError, match="limit"):
            bw.load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"x", "must end in one of .bif"),
        ("a.bif", b" \n", "empty"),
        ("a.bif.gz", b"network a {}", "cannot read"),
        ("a.bif.gz", gzip.compress(TEXTS["bif"].encode())[:-20], "cannot read"),
        ("a.bif", gzip.compress(b"network a {}"), "unpack it"),
    ],
    ids=["suffix", "empty", "not packed", "cut short", "packed"],
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, content, message):
    with pytest.raises(bw.ModelError, match=message):
        read(tmp_path, name, content)


def test_xml_with_too_many_tags_is_refused_before_it_is_parsed(tmp_path):
    with pytest.raises(bw.ModelError, match="4,194,304 tags"):
        read(tmp_path, "a.xml", "<BIF>" + "<a>" * markup.MAX_TAGS)


def test_a_missing_file(tmp_path):
    with pytest.raises(bw.ModelError, match=r"cannot read .*absent\.bif"):
        bw.load(tmp_path / "absent.bif")


@every_format
def test_a_file_cut_before_its_last_table_ends_is_never_a_model(tmp_path, suffix):
    text = TEXTS[suffix]
    for end in range(0, text.rindex("0.875"), 7):
        with pytest.raises(bw.ModelError):
            read(tmp_path, f"cut.{suffix}", text[:end])


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is absent")
def test_the_corpus_files_load_except_the_invalid_ones():
    refused = set()
    for path in [*(CORPUS / "formats").glob("*/*"), *(CORPUS / "id").glob("*/*.*"), *(CORPUS / "id").glob("uai/*/*")]:
        if source.split_suffix(path)[1] in FORMATS and path.parent.name not in ("cnf", "wcsp"):
            try:
                bw.load(path)
            except bw.ModelError:
                refused.add(path.stem)
    assert refused == {
        "agrum_BIFReader_file3",
        "smile_tutorial7",
        "utilities_maux_no_decision",
    }
