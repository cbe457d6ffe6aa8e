"""The words by which English denies, explains and plans. Every such rule has its home here.

They split sentences and serve as features. What a sentence means is for a fitted model to judge.
"""

import re

NEGATION = re.compile(r"(?i)\b(?:not?|never|neither|nor|cannot|without)\b|n['’]t\b")
