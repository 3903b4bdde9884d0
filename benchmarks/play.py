"""How quickly `mjjax play` answers, through its own server. Further options go to the command.

python benchmarks/play.py --game hangzhou
"""

import json
import subprocess
import sys
import time
from statistics import median
from typing import Any
from urllib.request import Request, urlopen

from common import report

TABLES = 5


def main() -> None:
    began, command = time.perf_counter(), [sys.executable, "-m", "mjjax", "play", *sys.argv[1:]]
    seconds: dict[str, list[float]] = {"act": [], "new": [], "state": []}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            report("starting", time.perf_counter() - began, "s")

            def post(path: str, **body: int) -> Any:
                start, headers = time.perf_counter(), {"Content-Type": "application/json"}
                with urlopen(Request(url + path, json.dumps(body).encode(), headers)) as reply:
                    update = json.load(reply)
                seconds[path].append(time.perf_counter() - start)
                return update

            update = post("state")
            for _ in range(TABLES):
                while choices := update["choices"]:
                    update = post("act", turn=update["turn"], action=choices[-1]["action"])
                update = post("new", turn=update["turn"])
        finally:
            server.terminate()
    for name, found in (("a move", seconds["act"]), ("a new table", seconds["new"])):
        note = f"at most {1000 * max(found):.0f} ms, of {len(found)}"
        report(name, 1000 * median(found), "ms", note)


if __name__ == "__main__":
    main()
