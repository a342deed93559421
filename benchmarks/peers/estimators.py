"""The settings of Snap ML and scikit-learn. Each imports only its own library."""

import numpy as np

THREADS = 2


def make(peer: str, x, epochs: int, alpha: float):
    if peer == "sklearn":
        from sklearn.linear_model import SGDClassifier

        # At the same speed, the default schedule fits the sparse workloads better and this one the dense.
        schedule = {"learning_rate": "invscaling", "eta0": 0.1} if isinstance(x, np.ndarray) else {}
        return SGDClassifier(
            "log_loss", alpha=alpha, max_iter=epochs, tol=None, n_jobs=THREADS, random_state=0, **schedule
        )

    from snapml import LogisticRegression

    # Snap ML sums the loss where the others take its mean.
    return LogisticRegression(
        regularizer=alpha * x.shape[0], max_iter=epochs, dual=peer == "snapml", fit_intercept=True, n_jobs=THREADS
    )


def search(estimator, alphas: list[float], folds: int):
    from sklearn.model_selection import GridSearchCV

    return GridSearchCV(estimator, {"alpha": alphas}, cv=folds, scoring="neg_log_loss", n_jobs=THREADS)
