"""Screen a folder, and list the photographs to refer first.

python examples/screen_folder.py [FOLDER]
"""

import sys

from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, find_photographs
from fundus_runtime.decision import NOTICE

photographs = find_photographs(sys.argv[1:] or [SAMPLE_PHOTOGRAPH])
results = [result.to_dict() for result in Screener().screen_many(photographs)]
results.sort(key=lambda result: (result["urgency"] != "urgent", result["decision"] != "refer"))
for result in results:
    print(f"{result['source']!r}: {result['decision']}")
    for reason in result["reasons"]:
        print(f"    {reason}")
print(NOTICE)
