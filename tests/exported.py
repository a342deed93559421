"""Rows for the tests of every export."""

import numpy as np
import pandas as pd
from conftest import mixed

import sgdcli

HOSTILE = ["o'brien", 'a "b"', "x -- y", "$1 :name ?", "=1+1", "\x1b[2Jred", "back\\slash", "a;\nb", "été", "%"]


def untidy(table):
    table = table.copy()
    table.loc[::7, "size"] = np.nan  # which had no gap in training
    table.loc[1::7, "city"] = None
    table.loc[2::7, "city"] = "Atlantis"
    table.loc[3::7, "city"] = " city\N{NO-BREAK SPACE}3\t"
    table.loc[4, "size"] = 1e12
    return table


def bent(rows, seed=0, classes=0):
    """The label bends with the size, and depends on pairs of columns."""
    table, random = mixed(rows, seed, classes=0), np.random.default_rng(seed + 100)
    size, age = (table["size"] - 5e5) / 1e4, table["age"].fillna(0) * 1000
    at = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(4e7, size=rows), "s"))
    signal = 3 * np.sin(2 * size) + 2 * size * age + 3 * table["flag"] * (at.dt.hour > 11) + table["label"] / 3
    label = pd.qcut(signal, classes, list("abcd")[:classes]).astype(str) if classes else signal
    return table.assign(at=at, label=label)


def model_of(column, cells, **flags):
    """In which each distinct cell has an effect of its own."""
    table = pd.DataFrame({column: cells * 30})
    return sgdcli.train(table.assign(label=pd.factorize(table[column])[0] + 0.5), alpha=1e-4, **flags)
