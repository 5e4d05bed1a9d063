import sys
from pathlib import Path

from tests.support import REPO, SHA

COMMAND = Path(sys.executable).with_name("presubmit-guard")
IN_CI = {"GITHUB_REPOSITORY": REPO, "GITHUB_SHA": SHA}
