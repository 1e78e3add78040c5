package job

import "time"

// envelope declares a job file, apart from its plugins' parameters.
type envelope struct {
	Job struct {
		Content  []entryBlock `key:"content" required:"true" doc:"What to move: one entry with a reader and a writer, or a list of them. Every entry runs."`
		Setting  settingBlock `key:"setting" doc:"Speed and limits."`
		Handlers Refused      `key:"preHandler" alias:"postHandler" doc:"Run the hook as a step of your scheduler, before or after sluice."`
	} `key:"job" required:"true" doc:"A job file is {\"job\": {\"content\": [{\"reader\": ..., \"writer\": ...}]}}."`
	Common struct {
		Column columnBlock `key:"column" doc:"Defaults for converting values."`
	} `key:"common" doc:"DataX's conversion settings."`
	Core   coreBlock `key:"core" doc:"DataX's engine settings."`
	Entry  Ignored   `key:"entry" doc:"There is no JVM to set up."`
	Schema Ignored   `key:"$schema" doc:"Names the JSON Schema, for editors."`
}

type entryBlock struct {
	Reader       *node   `key:"reader" required:"true" doc:"Where the records come from: a plugin's name and parameter."`
	Transformers []*node `key:"transformer" doc:"Steps that change or filter records, in order."`
	Writer       *node   `key:"writer" required:"true" doc:"Where the records go: a plugin's name and parameter."`
}

type pluginBlock struct {
	Name      string `key:"name" required:"true" doc:"The plugin, such as hdfsreader."`
	Parameter *node  `key:"parameter" doc:"The plugin's settings."`
}

type settingBlock struct {
	Speed struct {
		Channel int     `key:"channel" min:"-1" max:"4096" doc:"How many workers run at once. The default is one for each core."`
		Byte    Size    `key:"byte" doc:"The most bytes that the whole job reads in a second; -1 for no cap."`
		Record  int64   `key:"record" doc:"The most records that the whole job reads in a second; -1 for no cap."`
		Junk    Ignored `key:"bytes" alias:"records,batchSize" doc:"DataX ignores these too. The caps are byte and record."`
	} `key:"speed" doc:"Parallelism, and caps on the rate."`
	ErrorLimit struct {
		Record     *int64   `key:"record" shorthand:"true" min:"-1" doc:"The most dirty records that an entry may have; -1 for no limit."`
		Percentage *float64 `key:"percentage" min:"0" max:"1" doc:"The largest share of dirty records, as a fraction: 0.02 is 2%."`
	} `key:"errorLimit" doc:"How many dirty records are tolerated: none, unless this says so. Both limits apply when both are set. A bare number is record."`
	DryRun        bool          `key:"dryRun" doc:"Check the job and move no data."`
	AllowEmpty    bool          `key:"allowEmpty" doc:"Succeed when a wildcard matches nothing, or when no records replace existing data. It may stand among a reader's or writer's parameters too, and holds for the whole job."`
	MaxRecordSize Size          `key:"maxRecordSize" default:"64MiB" min:"1" max:"1GiB" doc:"The size of the largest record."`
	DirtyFile     string        `key:"dirtyFile" variables:"nonblank" doc:"The path or URL where dirty records are saved. The default is a file in the user's state folder."`
	RetryBudget   time.Duration `key:"retryBudget" unit:"s" min:"0" doc:"How long an outage is ridden out before the job gives up. The default, which 0 means too, is 2 minutes."`
	KeyVersion    Refused       `key:"keyVersion" doc:"Encrypted values cannot be read; give secrets as ${env:NAME} or ${file:PATH}."`
}

type columnBlock struct {
	TimeZone       string   `key:"timeZone" default:"GMT+8" doc:"The job's time zone, such as Asia/Shanghai, UTC or +08:00. The host's zone never matters."`
	DatetimeFormat string   `key:"datetimeFormat" doc:"The Java pattern of timestamps as text, for columns with no format."`
	DateFormat     string   `key:"dateFormat" doc:"The Java pattern of dates as text, for columns with no format."`
	TimeFormat     string   `key:"timeFormat" doc:"The Java pattern of times of day as text."`
	ExtraFormats   []string `key:"extraFormats" doc:"More patterns to try when reading dates."`
	Encoding       string   `key:"encoding" doc:"The encoding of bytes that are read or written as text. The default is UTF-8."`
}

type coreBlock struct {
	Transport struct {
		Channel struct {
			Speed struct {
				Byte   Size  `key:"byte" doc:"Bytes a second for each channel. Unless job.setting.speed.byte is set, the job's cap is this times its channels."`
				Record int64 `key:"record" doc:"Records a second for each channel, likewise."`
			} `key:"speed" doc:"Caps for each channel."`
			ByteCapacity Size    `key:"byteCapacity" min:"1" max:"1GiB" doc:"The size of the largest record, unless job.setting.maxRecordSize is set."`
			Buffers      Ignored `key:"capacity" alias:"class,flowControlInterval" doc:"Buffers size themselves."`
		} `key:"channel" doc:"Settings of one channel."`
		Exchanger Ignored `key:"exchanger" doc:"Buffers size themselves."`
	} `key:"transport" doc:"How records travel."`
	Internals Ignored `key:"container" alias:"statistics,dataXServer,server" doc:"These tune DataX's own scheduling and logging."`
}
