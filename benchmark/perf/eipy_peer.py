"""Ensemble Integration by eipy on one task. `peers.py` runs this in eipy's own environment."""

import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from eipy.additional_ensembles import CES, MeanAggregation
from eipy.ei import EnsembleIntegration
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier


def classifiers() -> dict[str, Any]:
    return {
        "adaboost": ensemble.AdaBoostClassifier(),
        "xgboost": XGBClassifier(),
        "tree": tree.DecisionTreeClassifier(),
        "forest": ensemble.RandomForestClassifier(),
        "boosting": ensemble.GradientBoostingClassifier(),
        "knn": neighbors.KNeighborsClassifier(),
        "logistic": linear_model.LogisticRegression(),
        "bayes": naive_bayes.GaussianNB(),
        "mlp": neural_network.MLPClassifier(),
        "svm": svm.SVC(probability=True),
    }


def main(folder: Path, target: str) -> None:
    warnings.simplefilter("ignore")
    labels = pd.read_csv(folder / "samples.csv", index_col=0)[target].dropna()
    y = pd.factorize(labels, sort=True)[0]
    stackers = {"mean": MeanAggregation(), "selection": CES(roc_auc_score), **classifiers()}
    peer = EnsembleIntegration(classifiers(), stackers, random_state=38, n_jobs=2, verbose=0)
    for path in sorted(set(folder.glob("*.csv")) - {folder / "samples.csv"}):
        table = pd.read_csv(path, index_col=0).loc[labels.index]
        scaled = ((table - table.mean()) / table.std()).fillna(0)  # it does neither itself
        peer.fit_base(scaled.to_numpy(), y, modality_name=path.stem)
    peer.fit_ensemble()
    scores = peer.ensemble_predictions
    aurocs = {name: roc_auc_score(scores["labels"], scores[name]) for name in stackers}
    print(aurocs["logistic"], max(aurocs.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
