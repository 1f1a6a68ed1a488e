"""One small asymmetric network in every format, and random models for round trips."""

import math

import numpy as np

import bucketwise as bw

SEAL = bw.Variable("Seal", ["new", "worn"])
LOAD = bw.Variable("Load", ["low", "mid", "high"])
LEAK = bw.Variable("Leak", ["no", "yes"])
LEAKS = [0.0625, 0.125, 0.25, 0.375, 0.5, 0.875]
PUMP = bw.BayesianNetwork(
    [
        bw.Factor([SEAL], [0.75, 0.25]),
        bw.Factor([LOAD], [0.5, 0.375, 0.125]),
        bw.Factor([SEAL, LOAD, LEAK], [p for leak in LEAKS for p in (1 - leak, leak)]),
    ]
)
ROWS = "0.9375 0.0625 0.875 0.125 0.75 0.25\n0.625 0.375 0.5 0.5 0.125 0.875"

TEXTS = {
    "bif": """network pump {
}
variable Seal { type discrete [ 2 ] { new, worn }; }
variable Load { type discrete [ 3 ] { low, mid, high }; }
variable Leak { type discrete [ 2 ] { no, yes }; }
probability ( Seal ) { table 0.75, 0.25; }
probability ( Load ) { table 0.5, 0.375, 0.125; }
probability ( Leak | Seal, Load ) {
  (new, low) 0.9375, 0.0625;
  (worn, low) 0.625, 0.375;
  (new, mid) 0.875, 0.125;
  (worn, mid) 0.5, 0.5;
  (new, high) 0.75, 0.25;
  (worn, high) 0.125, 0.875;
}
""",
    "dsc": """belief network "pump"
node Seal { type : discrete [ 2 ] = { "new", "worn" }; }
node Load { name : "a; b"; type : discrete [ 3 ] = { "low", "mid", "high" }; }
node Leak { type : discrete [ 2 ] = { "no", "yes" }; }
probability ( Seal ) { 0.75, 0.25; }
probability ( Load ) { 0.5, 0.375, 0.125; }
probability ( Leak | Seal, Load ) {
  (0, 0) : 0.9375, 0.0625;
  (1, 0) : 0.625, 0.375;
  (0, 1) : 0.875, 0.125;
  (1, 1) : 0.5, 0.5;
  (0, 2) : 0.75, 0.25;
  (1, 2) : 0.125, 0.875;
}
""",
    "net": """net { node_size = (80 40); }
node Seal { label = "50% \\"sure\\" }"; states = ("new" "worn"); }
discrete node Load { states = ("low" "mid" "high"); }
node Leak { states = ("no" "yes"); }
potential (Leak | Seal Load) {
  data
   = (((0.9375 0.0625) (0.875 0.125) (0.75 0.25))  % Seal=new; 3 rows
      ((0.625 0.375) (0.5 0.5) (0.125 0.875)));
  experience = ((1 2 3) (4 5 6));
}
potential (Seal) { data = (0.75 0.25); }
potential (Load |) { data = (0.5 0.375 0.125); }
""",
    "dne": """// ~->[DNET-1]->~
bnet pump {
comment = "two \\
  lines";
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; };
node Seal { kind = NATURE; discrete = TRUE; states = (new, worn); parents = (); probs = (0.75, 0.25); };
node Load { kind = NATURE; states = (low, mid, high); parents = (); probs = (0.5, 0.375); };
node Title { kind = CONSTANT; discrete = FALSE; };
node Leak { kind = NATURE; states = (no, yes); inputs = (, L); parents = (Seal, Load);
  probs = (0.9375, 0.0625, 0.875, 0.125, 0.75, 0.25,  // new
           0.625, 0.375, 0.5, 0.5, 0.125, 0.875);     // worn ;
  belief = (0.9, 0.1);
  visual V1 { center = (1, 2); link 1 { path = ((1, 2), (3, 4)); }; };
  };
};
""",
    "xmlbif": f"""<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3" xmlns="urn:bif"><NETWORK><NAME>pump</NAME>
<VARIABLE TYPE="nature"><NAME> Seal </NAME><OUTCOME>new</OUTCOME><OUTCOME>worn</OUTCOME></VARIABLE>
<VARIABLE><NAME>Load</NAME><OUTCOME>low</OUTCOME><OUTCOME>mid</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>Leak</NAME><OUTCOME>no</OUTCOME><OUTCOME>yes</OUTCOME></VARIABLE>
<DEFINITION><FOR>Leak</FOR><GIVEN>Seal</GIVEN><GIVEN>Load</GIVEN><TABLE><!-- 2
by 3 -->
{ROWS}</TABLE></DEFINITION>
<DEFINITION><FOR>Seal</FOR><TABLE>0.75 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>Load</FOR><TABLE>0.5 0.375 0.125</TABLE></DEFINITION>
</NETWORK></BIF>
""",
    "xdsl": f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="pump"><nodes>
<cpt id="Seal"><state id="new"/><state id="worn" label="old"/><probabilities>0.75 0.25 </probabilities></cpt>
<cpt id="Load"><state id="low"/><state id="mid"/><state id="high"/>
<probabilities>0.5 0.375 0.125</probabilities></cpt>
<cpt id="Leak"><state id="no"/><state id="yes"/><parents>Seal Load </parents>
<probabilities>{ROWS}</probabilities></cpt>
</nodes><extensions><genie><node id="Seal"><name>The seal</name></node></genie></extensions></smile>
""",
    "erg": f"""3
2 3 2
0
0
2 0 1
/* Probabilities */
2 0.75 0.25
3 0.5 0.375 0.125
12
{ROWS}
/* Names */
Seal Load Leak
/* Labels */
new worn
low mid high
no yes
""",
    "uai": f"""BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2

2 0.75 0.25
3 0.5 0.375 0.125
12
{ROWS}
""",
    "fg": """# a pump
3

1 0 2
2 0 0.75 1 0.25

1 1 3
3 2 0.125 0 0.5 1 0.375

3 0 1 2 2 3 2
12 0 0.9375 2 0.875 4 0.75 6 0.0625 8 0.125 10 0.25
1 0.625 3 0.5 5 0.125 7 0.375 9 0.5 11 0.875
""",
}

ODD_NAMES = [
    *("a b", "a_b", " pad ", "", '6"', "back\\", "\\n", "<5", ">5", "x&y;", "50%", "/*", "a//b", "(1,2]", "{|}"),
    *(
        "Não",
        "雨",
        "two\nlines",
        "cr\r\nlf",
        "tab\t",
        "0",
        "1",
        "node",
        "table",
        "default",
        "property",
        "a:b",
        "A",
        "a",
    ),
]


def read(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return bw.load(path)


def numbered(model):
    """The Markov network with the same tables, and positions for names."""
    variables = {variable: bw.Variable(number, variable.size) for number, variable in enumerate(model.variables)}
    factors = [bw.Factor([variables[each] for each in factor.variables], factor.values) for factor in model.factors]
    return bw.MarkovNetwork(factors, variables.values())


def random_model(seed, names=None, decisions=0):
    """A network, or with decisions a diagram, whose variables are not in the order of its arcs."""
    rng = np.random.default_rng(seed)
    pool = names or [f"n{number}" for number in range(12)]

    def some(items, count):
        return [items[at] for at in rng.permutation(len(items))[:count]]

    labels = some(pool, 8)
    variables = [bw.Variable(name, some(pool, rng.integers(1 if names else 2, 5))) for name in labels[:6]]
    chosen = sorted(some(range(6), decisions))
    tables, choices = [], {}
    for position, variable in enumerate(variables):
        parents = some(variables[:position], rng.integers(0, 4))
        if position in chosen:
            choices[variable] = parents
        else:
            rows = rng.dirichlet([0.3] * variable.size, math.prod(parent.size for parent in parents))
            tables.append(bw.Factor([*parents, variable], rows.ravel()))
    if not decisions:
        return bw.BayesianNetwork(some(tables, 6))
    scopes = {name: some(variables, rng.integers(1, 4)) for name in labels[6:]}
    utilities = {name: bw.Factor(s, rng.normal(0, 50, [each.size for each in s])) for name, s in scopes.items()}
    return bw.InfluenceDiagram(tables, choices, utilities, order=list(choices), variables=some(variables, 6))


WCSP = """\
every-kind 4 3 6 30
2 3 2 -3
0 2 0
1 1 0 1
1 5
-2 0 1 3 2
0 2 1
1 0 99
2 2 3 0 -1
3 0 1 3 -1 salldiff var 4
2 0 3 -1 sdisj 1 2 1 2 6 7
"""
CNF = """\
c t pwmc
p cnf 3 2
c p show 1 2 0
c p weight 1 0.3 0
c p weight 2 1.5 0
c p weight -2 2 0
1 -2 3 0
1 -3 0
"""


def loaded(folder, name, text):
    """The model in a new file that holds exactly this text, line ends included."""
    (folder / name).write_bytes(text.encode())
    return bw.load(folder / name)
