"""A Botzone bot that discards what it draws: `small_bot.py json|simple kept|restarted [FLAW]`."""

import json
import os
import sys
import time

mode, life, flaw = [*sys.argv[1:], ""][:3]


def reply(requests, data):
    """`data` counts the turns, so that a host that drops it is found out."""
    last = requests[-1]
    if int(data or 0) != len(requests) - 1:
        sys.exit("lost my data")
    if flaw == "tires" and sum(request.startswith("2") for request in requests) == 5:
        sys.exit(1)
    if last.startswith("2") and flaw:
        time.sleep(60 * (flaw == "hangs"))
        while flaw == "floods":
            print("x" * 9999)
        assert flaw != "crashes", "on purpose"
    response = {"false-win": "HU", "lower-case": "play w1"}.get(flaw, "PLAY " + last[2:])
    response, data = response if last.startswith("2") else "PASS", str(len(requests))
    if mode == "json":
        print(json.dumps({"response": response, "data": data}))
    else:
        print(response, os.getpid(), data, sep="\n")
    return data


if mode == "json":
    given = json.loads(input() if life != "restarted" else sys.stdin.read())
    requests, data = given["requests"], given.get("data")
    assert len(given["responses"]) == len(requests) - 1
else:
    requests = [input() for _ in range(2 * int(input()) - 1)][::2]
    data = input() if len(requests) > 1 else ""
data = reply(requests, data)
while life != "restarted":
    print(">>>BOTZONE_REQUEST_KEEP_RUNNING<<<", flush=True)
    if life == "leaves" and len(requests) % 3 == 0:
        break
    requests.append(json.loads(input()) if mode == "json" else input())
    data = reply(requests, data)
