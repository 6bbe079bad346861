#!/usr/bin/env python3
"""A Waybill worker over HTTP, with only the standard library. It counts the words in each job's text.

    WAYBILL_TOKEN=... python3 worker.py [QUEUE] [URL]
"""
import http.client
import json
import os
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

QUEUE = sys.argv[1] if len(sys.argv) > 1 else "words"
URL = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:7421"
LEASE_SECONDS = 30

# With no proxy, so that the token goes only to the server.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def handle(data):
    return {"words": len(data["text"].split())}


def post(path, body=None, **query):
    """Repeats the call while the server is away or busy. Gives None if the job is no longer ours."""
    request = urllib.request.Request(
        f"{URL}/v1/queues/{urllib.parse.quote(QUEUE, safe='')}/{path}?{urllib.parse.urlencode(query)}",
        data=json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {os.environ['WAYBILL_TOKEN']}", "Content-Type": "application/json"},
    )
    while True:
        try:
            with opener.open(request, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code == 409:
                return None
            if error.code < 500 and error.code != 429:
                sys.exit(json.load(error)["message"])
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(1)


def keep_leased(job, finished):
    while not finished.wait(LEASE_SECONDS / 3):
        post(f"jobs/{job['id']}/extend", token=job["token"], lease=f"{LEASE_SECONDS}s")


while True:
    for job in post("claim", wait="20s", lease=f"{LEASE_SECONDS}s")["jobs"]:
        finished = threading.Event()
        threading.Thread(target=keep_leased, args=(job, finished), daemon=True).start()
        try:
            outcome, body = "complete", handle(job["data"])
        except Exception as error:
            outcome, body = "fail", {"name": type(error).__name__, "message": str(error)}
        finished.set()
        post(f"jobs/{job['id']}/{outcome}", body, token=job["token"])
