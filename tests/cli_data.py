"""The table, and the boosters' settings, that the command line's tests share."""

from booster_data import customers

CITIES = ["Oslo", "Zürich", "New York", "NA", "007", "a, b"]
FRAME, TARGET = customers(cities=CITIES)
FRAME["net income"] = (FRAME["net income"].astype(float) * 1000 + 2000.25).round(2)
SMALL = {"n_estimators": 8, "n_jobs": 1}
CATBOOST = {"iterations": 5, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
