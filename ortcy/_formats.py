"""What identifies a rewritten model. docs/formats.md describes the stored forms."""

DOMAIN = "ai.ortcy"

_TREES = (
    *("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble"),
    *("SparseTreeRegressor", "SparseTreeClassifier", "SparseTreeStringClassifier"),
)
_TEXT = (
    *("TextsToDense", "TextsToSparse", "TextsProduct"),
    *("TokensToDense", "TokensToSparse", "TokensProduct"),
    *("JoinToDense", "JoinToSparse", "JoinProduct"),
    *("JoinToDenseDouble", "JoinToSparseDouble", "JoinProductDouble"),
    "NormalizeStrings",
)
# The `format` attribute that each operator of DOMAIN is written with. Its kernel passes the same
# number to `read_format`, and reads all older formats too.
FORMATS = {
    **dict.fromkeys(_TREES, 1),
    **dict.fromkeys(_TEXT, 1),
}

# The reason that `explain()` gives for a node of DOMAIN.
REWRITTEN_EARLIER = "rewritten earlier"
