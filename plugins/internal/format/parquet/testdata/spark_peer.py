"""Check directories of Parquet through Hive tables, then write the same rows in Spark's own forms.

Arguments: the output directory, the Hive columns, and the directories to check.
"""

import sys

import spark_hive

out, columns, *directories = sys.argv[1:]
spark = spark_hive.session(out, "Asia/Shanghai", threads=1, java_options="-XX:TieredStopAtLevel=1")

VALUES = {
    "b": "id % 3 = 0",
    "t": "tinyint(n)",
    "s": "smallint(n)",
    "i": "int(n)",
    "f": "float(n || '.5')",
    "d": "double(if(id = 12345, 'NaN', n || '.25'))",
    "small": "cast(n || '.5' AS decimal(12,4))",
    "big": "cast(n || repeat('0', 28) || '.5' AS decimal(38,6))",
    "text": "repeat('数', int(id % 2 * 30)) || id",
    "bin": "binary('b' || n)",
    "day": "make_date(id % 2500 + 1, 3, 4)",
    "at": "make_timestamp(id % 2500 + 2, 3, 4, 5, 6, 7.123456)",
    "list": "array(int(n), null)",
    "dict": "map('k', cast(n AS decimal(5,2)))",
    "obj": "named_struct('x', cast(array() AS array<string>), 'at', timestamp'1001-03-04 05:06:07')",
}
want = (
    spark.range(30000)
    .selectExpr("id", "string(id % 200 - 100) AS n")
    .selectExpr("id", *[f"if(id % 10 = 9, null, {value}) AS {name}" for name, value in VALUES.items()])
    .localCheckpoint()
)
want.createTempView("want")


def digests(table: str, tests: list[str]) -> list[tuple[int, int, int]]:
    parts = [f"SELECT {i}, count(*), sum(hash(to_json(struct(*)))) FROM {table} WHERE {test}" for i, test in enumerate(tests)]
    return sorted(tuple(row) for row in spark.sql(" UNION ALL ".join(parts)).collect())


TESTS = ["true", "id = 23456", "text IS NULL", "at IS NULL", "d > 1000", "text > '数'", "small = -4.5", "day < '0100-01-01'"]
expected = digests("want", TESTS)
assert all(count > 0 for _, count, _ in expected), expected
for i, directory in enumerate(directories):
    spark.sql(f"CREATE EXTERNAL TABLE t{i} ({columns}) STORED AS PARQUET LOCATION '{directory}'")
    tests = TESTS if i == 0 else TESTS[:1]
    assert digests(f"t{i}", tests) == expected[: len(tests)], directory

# Hive 2.3's own reader, which has the old calendar and so is given the modern rows.
spark.conf.set("spark.sql.hive.convertMetastoreParquet", "false")
MODERN = [f"id % 2500 > 2000 AND {test}" for test in ["true", "text > '数'"]]
for table in ("t0", "want"):
    spark.sql(f"CREATE TEMP VIEW modern_{table} AS SELECT id, {', '.join(list(VALUES)[:-1])}, obj.x FROM {table}")
assert digests("modern_t0", MODERN) == digests("modern_want", MODERN)


def write(name: str, calendar: str, timestamps: str, options: dict[str, str]) -> None:
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", calendar)
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", calendar)
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", calendar == "LEGACY")
    spark.conf.set("spark.sql.parquet.outputTimestampType", timestamps)
    want.write.options(**options).parquet(f"{out}/{name}")
    print(name)


write("modern", "CORRECTED", "INT96", {"parquet.writer.version": "v2"})
write("julian-int96", "LEGACY", "INT96", {"compression": "lz4"})
write("julian-micros", "LEGACY", "TIMESTAMP_MICROS", {})
