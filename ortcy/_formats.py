"""What identifies a rewritten model. docs/contributing/formats.md describes the stored forms."""

DOMAIN = "ai.ortcy"
TRANSIENT_DOMAIN = "ai.ortcy.transient"  # of nodes that are made at run time, and never saved
FUNCTION_DOMAIN = "ai.ortcy.functions"  # of the local functions in a converted model

_TREES = (
    *("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble"),
    *("SparseTreeRegressor", "SparseTreeClassifier", "SparseTreeStringClassifier"),
)
_POOLED = (
    *("TextsToDense", "TextsToSparse", "TextsProduct"),
    *("TokensToDense", "TokensToSparse", "TokensProduct"),
)
_TEXT = (
    *("DocumentsToDense", "DocumentsToSparse", "DocumentsProduct"),
    *("JoinToDense", "JoinToSparse", "JoinProduct"),
    *("JoinToDenseDouble", "JoinToSparseDouble", "JoinProductDouble"),
    "NormalizeStrings",
)
# The `format` attribute that each operator of DOMAIN is written with. Its kernel passes the same
# number to `read_format`, and reads all older formats too.
FORMATS = {
    **dict.fromkeys(_TREES, 1),
    **dict.fromkeys(_POOLED, 2),
    **dict.fromkeys(_TEXT, 1),
    "CityHash": 1,
    "RowProgram": 2,
}

# The key in a model's metadata_props under which it is described, and the newest format of that.
DESCRIPTION_KEY = "ortcy.model"
DESCRIPTION_FORMAT = 1
# The newest `graph_format` of a description, which says how `convert` wrote the graph.
GRAPH_FORMAT = 2
# The key under which `Predictor.save` keeps the original model, and the newest format of that.
SAVED_KEY = "ortcy.saved"
SAVED_FORMAT = 1
# The same for `accelerate`, which keeps the original of a pipeline that depends on the precision.
ORIGINAL_KEY = "ortcy.original"
ORIGINAL_FORMAT = 1

# The reasons that `explain()` gives for a node of DOMAIN, and for all others without acceleration.
REWRITTEN_EARLIER = "rewritten earlier"
NOT_ASKED = "accelerate=False"
REPAIRED = "a known error is fixed"
# The name of the node that a whole neural network becomes.
NETWORK_NODE = "ortcy/network"
