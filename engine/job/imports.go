package job

import (
	"cmp"
	"maps"
)

// Imports is what a job takes from the host that it runs on.
type Imports struct {
	// Values holds those of ${env:NAME} and ${file:PATH}, by what stands between the braces.
	Values map[string]string
	// Files gives the place of each local file that a setting names, by that name.
	Files map[string]string
}

// Imports returns what the job has taken from its host. Files are known once its Params are decoded.
func (j *Job) Imports() Imports {
	return Imports{Values: maps.Clone(j.file.imports.Values), Files: maps.Clone(j.file.imports.Files)}
}

// importFile returns where the file that a setting names is to be found.
func (f *file) importFile(name string) string {
	place := name
	if f.brought != nil {
		place = cmp.Or(f.brought.Files[name], name)
	}
	f.imports.Files[name] = place
	return place
}
