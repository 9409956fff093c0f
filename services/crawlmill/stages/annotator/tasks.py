"""From settings to the task that they describe."""

from crawlmill.stages.annotator.questions import Asking
from crawlmill.stages.annotator.rewriting import Rewriter
from crawlmill.stages.annotator.settings import Question, Rewriting


def task_of(settings: Question | Rewriting) -> Asking | Rewriter:
    return Asking(settings) if isinstance(settings, Question) else Rewriter(settings)
