"""The peer of `sureline fit`: python -m benchmarks.pandas_fit FILE READ_CSV_OPTIONS_AS_JSON."""

import json
import re
import sys

import pandas as pd
import statsmodels.api as sm

table = pd.read_csv(sys.argv[1], **json.loads(sys.argv[2]))
if "when" in table:
    table["when"] = (table["when"] - pd.Timestamp(0)) / pd.Timedelta(days=1)
if "site" in table:
    table = pd.get_dummies(table.dropna(), prefix_sep="=", drop_first=True, dtype=float)
y = table.pop("y")
X = sm.add_constant(table)
fit = sm.OLS(y, X).fit() if y.dtype == float else sm.Logit(y, X).fit(disp=0)
names = {name: re.sub("=(.*)", r"[\1]", name) for name in X.columns} | {"const": "intercept"}
terms = [{"name": names[name], "coef": fit.params[name], "std_err": fit.bse[name]} for name in X.columns]
print(json.dumps({"terms": terms}))
