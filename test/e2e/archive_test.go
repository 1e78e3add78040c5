package e2e

func init() { examples["archive"] = archivedTickets }

func archivedTickets(u *user, dir string) {
	server, index := u.index()
	c := u.cluster()
	with := func(code int, args ...string) string {
		return u.sluice(code, append(args, defined("hdfs", c.fs, "path", c.dir, "es", server, "index", index)...)...).stdout
	}
	job := dir + "/store.json"
	with(0, "run", job)
	u.contains(with(0, "archive", "search", job, "parcel"), "Lost [parcel]", "Wet [parcel]")
	refunds := with(0, "archive", "search", job, "--query", `{"term":{"tags":"refund"}}`, "--format", "jsonl")
	u.equal(len(sortedLines(refunds)), 2)
	u.contains(refunds, `"document":{"ticket":"T-1002"`, `"highlights":{"tags":["<em>refund</em>"]}`)
	u.contains(with(0, "run", dir+"/fetch.json"), "T-1002\tMy card shows 49.90 two times.\n", "T-1003\tThe box was soaked.\n")

	u.equal(with(2, "archive", "expire", job, "--before", "2026-03-02"), "2026/03/01\n")
	u.contains(with(0, "archive", "get", job, "T-1001"), "Nothing has arrived")
	with(0, "archive", "expire", job, "--before", "2026-03-02", "--yes")
	with(1, "archive", "get", job, "T-1001")
	with(0, "archive", "verify", job)
}
