import re
from pathlib import Path

import fsvqa_tf

ORDER = """answers sources text encoders records layers models
fewshot store serving reports workflows cli"""


def test_a_package_imports_only_from_those_before_it():
    order = ORDER.split()
    for index, package in enumerate(order):
        for file in (Path(fsvqa_tf.__file__).parent / package).glob("*.py"):
            imported = set(re.findall(r"from fsvqa_tf\.(\w+)", file.read_text()))
            assert not imported & set(order[index + 1 :]), file
