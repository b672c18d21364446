"""What a user would script for a result log: the PSI of each day, or the parts that would change.

It checks nothing, and takes each row as one part.
"""

import sys

import numpy as np
import pandas as pd


def drift(log: pd.DataFrame) -> None:
    baseline = log.loc[log["day"] == log["day"].min(), "score"]
    edges = np.quantile(baseline, np.linspace(0.1, 0.9, 9))

    def shares(scores: pd.Series) -> np.ndarray:
        return np.bincount(np.searchsorted(edges, scores), minlength=10) / len(scores) + 1e-6

    expected = shares(baseline)
    for key, day in log.groupby(["site", "package", "day"]):
        found = shares(day["score"])
        psi = ((found - expected) * np.log(found / expected)).sum()
        print(key, psi, day["decision"].value_counts().to_dict())


def replay(log: pd.DataFrame) -> None:
    log["now"] = np.where(log["score"] >= 0.54, "NG", "OK")
    for key in ("lot", "day"):
        print(log.groupby([key, "decision", "now"]).size())
    print(log.loc[log["now"] != log["decision"], ["lot", "part"]])


if __name__ == "__main__":
    job, path = sys.argv[1:]
    table = pd.read_csv(
        path, usecols=["time", "site", "package", "part", "score", "decision", "lot"]
    )
    table["day"] = pd.to_datetime(table["time"], format="ISO8601").dt.floor("D")
    {"drift": drift, "replay": replay}[job](table)
