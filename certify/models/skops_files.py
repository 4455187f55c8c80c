"""skops files, and the types in them that load without the user's trust.

skops distrusts the insides of trees, imputers and searches, so ordinary pipelines would all need
the flag. Each entry here is data or numerical code: none imports, evaluates, or touches files or
the network. `functools.partial` can only wrap a function that is itself trusted. Trees are not
checked for consistency, so a malformed file can still crash the process.

The boosters rebuild themselves from bytes, with the parsers of their own formats. Their
constructors can open files, so they pass only as saved objects, never as something to call.
"""

import json
from collections.abc import Iterable
from typing import Any

from certify.models.libraries import library
from certify.models.stored import NeedsTrust, Stored
from certify.text import listed

_BY_MODULE = {
    "builtins": "range",
    "certify.models.distributions": "Distribution",
    "collections": "OrderedDict",
    "functools": "partial",
    "numpy": "dtype mean median",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "sklearn._loss.loss": "HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": (
        "ConstantKernel DotProduct Matern Product RBF RationalQuadratic Sum WhiteKernel"
    ),
    "sklearn.impute._iterative": "IterativeImputer _ImputerTriplet",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score log_loss "
        "matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._dist_metrics": (
        "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": (
        "mean_absolute_error mean_squared_error r2_score root_mean_squared_error"
    ),
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._search_successive_halving": (
        "HalvingGridSearchCV HalvingRandomSearchCV _SubsampleMetaSplitter"
    ),
    "sklearn.model_selection._split": (
        "GroupShuffleSplit LeaveOneGroupOut LeaveOneOut PredefinedSplit StratifiedGroupKFold "
        "GroupKFold KFold RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedKFold "
        "StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}

REVIEWED = frozenset(
    f"{module}.{name}" for module, names in _BY_MODULE.items() for name in names.split()
)

BOOSTERS = frozenset(
    {
        "catboost.core.CatBoostClassifier",
        "catboost.core.CatBoostRegressor",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
        "xgboost.sklearn.XGBRFClassifier",
        "xgboost.sklearn.XGBRFRegressor",
        "xgboost.sklearn.XGBRegressor",
    }
)


def unreviewed(types: Iterable[str], schema: bytes) -> list[str]:
    """Return those of a file's types that need the user's trust. `schema` is its `schema.json`."""
    objects: set[str] = set()
    otherwise: set[str] = set()

    def note(node: dict[str, Any]) -> dict[str, Any]:
        name = f"{node.get('__module__')}.{node.get('__class__')}"
        (objects if node.get("__loader__") == "ObjectNode" else otherwise).add(name)
        otherwise.add(f"{node.get('module_path')}.{node.get('function')}")
        return node

    json.loads(schema, object_hook=note)
    reviewed = REVIEWED | (BOOSTERS & objects - otherwise)
    return [name for name in types if name not in reviewed]


def load_skops(stored: Stored, trust_code: bool) -> Any:
    import skops.io

    from certify.models.distributions import without_scipy_code

    content, schema = without_scipy_code(stored.content, stored.description)
    types = skops.io.get_untrusted_types(data=content)
    if not trust_code and (unknown := unreviewed(types, schema)):
        raise NeedsTrust(
            f"{stored.path}: the model holds {listed(unknown)}, which could run code on this "
            "machine. If you trust its source, add --trust-model-code."
        )
    for name in BOOSTERS.intersection(types):
        library(name.partition(".")[0], str(stored.path))
    return skops.io.loads(content, trusted=types)
