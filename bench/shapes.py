"""The shapes of the benchmark's data. Each value is a DuckDB expression over the row number, so it never varies."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as Hive, Spark and sluice spell it
    value: str  # "i" is the row number, and each {r} is a new pseudo-random number from 0 to 2^62
    nullable: bool = False  # if so, one value in twenty is null
    duck_type: str = ""  # where DuckDB spells the type otherwise

    @property
    def sql_type(self) -> str:
        return self.duck_type or self.type


@dataclass(frozen=True)
class Shape:
    name: str
    columns: tuple[Column, ...]
    rows: int  # at --scale 1
    files: int = 1
    encoding: str = "UTF-8"
    dirty: str = ""  # picks the rows whose second column is not a number in text files
    file_bytes: int = 0  # for a copy, whose files are noise and count as its rows

    def scaled(self, scale: float) -> Shape:
        if self.file_bytes and self.files == 1:
            return replace(self, file_bytes=max(1, round(self.file_bytes * scale)))
        return replace(self, rows=max(1, round(self.rows * scale)), files=max(1, round(self.files * min(scale, 1))))

    def query(self) -> str:
        seeds = iter(range(1, 1 << 20))
        values = []
        for column in self.columns:
            value = column.value
            if column.nullable:
                value = f"CASE WHEN {{r}} % 20 > 0 THEN {value} END"
            while "{r}" in value:
                value = value.replace("{r}", f"(hash(i * 1048576 + {next(seeds)}) >> 2)::BIGINT", 1)
            values.append(f"({value})::{column.sql_type} AS {column.name}")
        return f"SELECT {', '.join(values)} FROM range({self.rows}) AS numbers(i)"


def one_of(choices: str) -> str:
    words = choices.split()
    return f"{words}[1 + {{r}} % {len(words)}]"


def joined(separator: str, *parts: str) -> str:
    return f"concat_ws({separator}, {', '.join(parts)})"


SPACE = "' '"
CITY = one_of("北京 上海 广州 深圳 杭州 成都 武汉 西安 南京 重庆 乌鲁木齐 呼和浩特")
CHINESE = one_of("数据 同步 订单 用户 商品 物流 支付 完成 仓库 发货 评价 满意 退款 客服 优惠 会员 新品 包装 快速 质量")
ENGLISH = one_of("order parcel arrived late early the a box was customer refund asked for and with damaged fine thanks")

ID = Column("id", "bigint", "1000000000000000000 + i * 10000000000 + {r} % 10000000000")
QUANTITY = Column("quantity", "int", "{r} % 1000", nullable=True)
CREATED = Column("created", "timestamp", "epoch_ms(1700000000000 + {r} % 31536000000)")
TITLE = Column("title", "string", joined("''", *[CHINESE] * 5), nullable=True)
NUMBERS = (
    QUANTITY,
    Column("user_id", "bigint", "{r} % 100000000"),
    Column("score", "double", "{r} % 1000000 / 1000", nullable=True),
    Column("ratio", "double", "{r} % 1000000000 / 1e9"),
    Column("amount", "decimal(18,2)", "({r} % 10000000)::DECIMAL(16,0) * 0.01", nullable=True),
)


def repeated(columns: tuple[Column, ...], count: int) -> tuple[Column, ...]:
    picks = (columns[n % len(columns)] for n in range(count))
    return tuple(replace(column, name=f"{column.name}_{n}") for n, column in enumerate(picks))


USUAL = Shape(
    "usual",
    (
        ID,
        *NUMBERS,
        Column("active", "boolean", "{r} % 2 = 0", nullable=True),
        CREATED,
        Column("due", "date", "DATE '2020-01-01' + ({r} % 2000)::INT", nullable=True),
        Column("city", "string", CITY, nullable=True),
        TITLE,
        Column("digest", "string", "md5({r}::VARCHAR)"),
    ),
    rows=6_000_000,
)
DOCUMENTS = replace(USUAL, name="documents", rows=1_000_000)
ONE_ROW = replace(USUAL, name="one-row", rows=0)  # no scale gives fewer than one row
THOUSAND_ROWS = replace(USUAL, name="thousand-rows", rows=1000)
GBK = replace(USUAL, name="gbk", encoding="GBK")
DIRTY = replace(USUAL, name="dirty", dirty="id % 10 = 0")
MANY_FILES = replace(USUAL, name="many-files", files=10_000)
NARROW = Shape("narrow", (ID, QUANTITY, Column("city", "string", CITY)), rows=30_000_000)
WIDE = Shape("wide", (ID, *repeated(USUAL.columns[1:], 299)), rows=250_000)
NUMERIC = Shape("numeric", (ID, *repeated(NUMBERS, 19)), rows=6_000_000)
LONG_TEXT = Shape(
    "long-text",
    (ID, CREATED, Column("body", "string", joined(SPACE, *[ENGLISH, ENGLISH, CHINESE] * 110))),
    rows=500_000,
)
LARGE_ROWS = Shape(
    "large-rows", (ID, Column("body", "string", f"repeat({joined(SPACE, *[ENGLISH] * 90)}, 100)")), rows=20_000
)
QUOTED_TEXT = joined("''", ENGLISH, "', \"'", CHINESE, "'\" '", ENGLISH, "if({r} % 4 = 0, chr(10), ', ')", ENGLISH)
QUOTED = Shape("quoted", (ID, *repeated((Column("note", "string", QUOTED_TEXT),), 5)), rows=5_000_000)
NESTED = Shape(
    "nested",
    (
        ID,
        CREATED,
        Column("tags", "array<string>", f"[{ENGLISH}, {CHINESE}, {ENGLISH}][:1 + {{r}} % 3]", True, "VARCHAR[]"),
        Column(
            "address",
            "struct<city:string,zip:int>",
            f"struct_pack(city := {CITY}, zip := {{r}} % 1000000)",
            True,
            "STRUCT(city VARCHAR, zip INT)",
        ),
        Column("counts", "map<string,int>", "map(['seen', 'sold'], [{r} % 999, {r} % 99])", True, "MAP(VARCHAR, INT)"),
    ),
    rows=6_000_000,
)

SMALL_FILES = Shape("small-files", (), 2_000, files=2_000, file_bytes=16_000)
LARGE_FILE = Shape("large-file", (), 1, file_bytes=2_000_000_000)
