"""A second reader and writer of the archive's format, which shares nothing with sluice's.

peer.py write ROOT INDEX_URL LAYOUT DOCUMENTS   stores and indexes each line, one at a time
peer.py read ROOT INDEX_URL                     prints each document that a pointer leads to
"""

import hashlib
import json
import struct
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener


def call(method, url, body=None):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"}, method=method)
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def write(root, index, layout, documents):
    for payload in Path(documents).read_bytes().splitlines():
        document = json.loads(payload)
        day = Path(root, document["ts"][:10].replace("-", "/"))
        day.mkdir(parents=True, exist_ok=True)
        entry = {key: document[key] for key in ("doc_id", "title", "tags", "ts")}
        if layout == "files":
            file = day / f"{document['doc_id']}.json"
            file.write_bytes(payload)
        else:
            file = day / "part-0000.log"
            with file.open("ab") as log:
                entry |= {"offset": log.tell(), "length": log.write(struct.pack(">I", len(payload)) + payload)}
        entry |= {"hdfs_path": str(file), "checksum": hashlib.sha256(payload).hexdigest()}
        call("PUT", f"{index}/_doc/{quote(entry['doc_id'])}", entry)
    call("POST", f"{index}/_refresh")


def records(part):
    data, offset = part.read_bytes(), 0
    while offset < len(data):
        (size,) = struct.unpack_from(">I", data, offset)
        yield offset, data[offset + 4 : offset + 4 + size]
        offset += 4 + size
    assert offset == len(data), part


def read(root, index):
    parts = {str(part): dict(records(part)) for part in Path(root).glob("[0-9]*/*/*/part-*")}
    for hit in call("POST", f"{index}/_search", {"size": 1000})["hits"]["hits"]:
        entry = hit["_source"]
        file = Path(entry["hdfs_path"])
        if "length" in entry:
            payload = parts[str(file)][entry["offset"]]
            assert entry["length"] == 4 + len(payload), entry
        else:
            payload = file.read_bytes()
            assert file.name in (f"{hit['_id']}.json", f"{hit['_id']}.{entry['version']}.json"), entry
        assert hit["_id"] == entry["doc_id"] and entry["checksum"] == hashlib.sha256(payload).hexdigest(), entry
        assert file.parent == Path(root, json.loads(payload)["ts"][:10].replace("-", "/")), entry
        sys.stdout.buffer.write(payload + b"\n")


{"write": write, "read": read}[sys.argv[1]](*sys.argv[2:])
