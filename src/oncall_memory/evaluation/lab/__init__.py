"""The lab notebook agent: it trains scikit-learn models and remembers every experiment."""
