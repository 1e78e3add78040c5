"""Reads what sluice wrote with pyarrow, and with Spark through the printed table definitions.

Arguments: the work directory, whose files peers_test.go describes, and the directory of Hive's JSON reader.
"""

import json
import sys
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import spark_hive
from pyarrow import csv, parquet

work = Path(sys.argv[1])
plan = json.loads((work / "plan.json").read_text())

got = parquet.read_table(work / "million").sort_by("id")
options = csv.ConvertOptions(column_types=got.schema, strings_can_be_null=True, quoted_strings_can_be_null=False)
want = csv.read_csv(work / "million.csv", convert_options=options).sort_by("id")
assert got.num_rows == plan["rows"] and got.column_names == want.column_names, got.schema
for name in want.column_names:
    column = got[name]
    if pa.types.is_timestamp(column.type):  # INT96 holds instants, and the job's zone is GMT+8
        column = pc.add(column, timedelta(hours=8))
    assert column.equals(want[name]), name

spark = spark_hive.session(str(work), "GMT+8", threads=2, class_path=f"{sys.argv[2]}/*")
for ddl in plan["ddl"]:
    for statement in ddl.split(";\n")[:-1]:
        spark.sql(statement)

table = spark.table("million")
source = spark.read.csv(f"file://{work}/million.csv", schema=table.schema, header=True, escape='"', nullValue="\\N")
digest = ["count(*)", "count(amount)", "count(paid_at)", "sum(decimal(xxhash64(id, nullif(note, '')) % 1e9))"]
digest.append("sum(bigint(hash(" + ", ".join(name for name in table.columns if name != "note") + ")))")
assert table.selectExpr(*digest).collect() == source.selectExpr(*digest).collect()

answers = {}
for query in plan["queries"]:
    result = spark.sql(query)
    rows = result.select([result[name].cast("string") for name in result.columns]).collect()
    answers[query] = "\n".join(sorted("|".join("NULL" if value is None else value for value in row) for row in rows))
print(json.dumps(answers))
