package transform

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

type groovySettings struct {
	Code         string      `key:"code" doc:"Read only to choose the advice."`
	CodeFile     job.Ignored `key:"codeFile" doc:"Groovy is never run."`
	ExtraPackage job.Ignored `key:"extraPackage" doc:"Groovy is never run."`
	ColumnIndex  job.Ignored `key:"columnIndex" doc:"Groovy is never run."`
	Paras        job.Ignored `key:"paras" doc:"Groovy is never run."`
}

func (s *groovySettings) New(p *job.Params, _ *engine.Env) engine.Transformer {
	_ = p.NameFault(`sluice does not run Groovy; write it with expr, where column(1) or a name stands for getColumn(1), along these lines: {"name": "expr", "parameter": {%s}}`, adviseOnGroovy(s.Code))
	return nil
}

var getColumn = regexp.MustCompile(`getColumn\(\s*(\d+)`)

// groovyIdioms pair a sign of what the code does with the same in expr, for the column $.
var groovyIdioms = [][2]string{
	{"md5", "md5($)"}, {"sha256", "sha256($)"}, {"sha1", "sha1($)"},
	{".substring(", "substr($, 0, 3)"}, {".replace", "replace($, 'old', 'new')"},
	{".touppercase(", "upper($)"}, {".tolowercase(", "lower($)"}, {".trim(", "trim($)"},
	{"simpledateformat", "string(timestamp($), 'yyyy-MM-dd')"}, {"aslong(", "int($) + 1"}, {"asdouble(", "decimal($) * 100"},
}

// adviseOnGroovy returns the parameters of an expr that does the same kind of thing as the code.
func adviseOnGroovy(code string) string {
	column := "column(1)"
	if found := getColumn.FindStringSubmatch(code); found != nil {
		column = "column(" + found[1] + ")"
	}
	code = strings.ToLower(code)
	var parts []string
	if strings.Contains(code, "return null") {
		parts = append(parts, `"drop": "$ == nil || string($) == 'unwanted'"`)
	}
	if len(parts) == 0 || strings.Contains(code, "setcolumn") || strings.Contains(code, "addcolumn") {
		var expression string
		for _, idiom := range groovyIdioms {
			if expression == "" && strings.Contains(code, idiom[0]) {
				expression = idiom[1]
			}
		}
		parts = append(parts, fmt.Sprintf(`"set": {"COLUMN_NAME": %q}`, cmp.Or(expression, "$ ?? 'unknown'")))
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), "$", column)
}
