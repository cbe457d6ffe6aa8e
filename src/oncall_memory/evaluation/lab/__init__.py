"""The lab notebook agent: it trains scikit-learn models and remembers every experiment."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.lab.builtin import TASKS, TableSource, lab_trial
    from oncall_memory.evaluation.lab.config import clamp_config
    from oncall_memory.evaluation.lab.dataset import Dataset, load_dataset
    from oncall_memory.evaluation.lab.notebook import Notebook, NotebookEntry, run_experiments
    from oncall_memory.evaluation.lab.proposer import lab_settings
    from oncall_memory.evaluation.lab.scores import DEFAULT_TIMEOUT
    from oncall_memory.evaluation.lab.task import LabTask
    from oncall_memory.evaluation.lab.trainer import Trainer
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "DEFAULT_TIMEOUT",
    "TASKS",
    "Dataset",
    "LabTask",
    "Notebook",
    "NotebookEntry",
    "TableSource",
    "Trainer",
    "clamp_config",
    "lab_settings",
    "lab_trial",
    "load_dataset",
    "run_experiments",
]
