"""The Python front door: the scikit-learn estimators, and the functions that give one."""
