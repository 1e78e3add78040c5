package engine

import "errors"

// Copier is a Reader or Writer that a job can set to move whole files, unparsed.
//
// The plan of a copy has a Tree and no columns. Its tasks take the tree's files in order, each as
// many as its Records. A chunk holds the next bytes of one file in Raw, and one record if the file
// ends there. Sink.Write gets every chunk, with a record or without.
type Copier interface {
	// Copies answers from the settings alone.
	Copies() bool
}

// Tree is the input of a copy. Its names are relative, and use slashes.
type Tree struct {
	Files     []TreeFile `json:"files"`
	EmptyDirs []string   `json:"emptyDirs,omitempty"`
	// Skipped holds the URLs of what lies among the input and is not copied. The writer reports them.
	Skipped []string `json:"skipped,omitempty"`
}

// TreeFile is one file to copy.
type TreeFile struct {
	Name string `json:"n"`
	Size int64  `json:"s"`
}

var errNoRows = Usage(errors.New(`with syncMode "copy" files are not parsed, so there are no rows; sluice check shows what would be copied`))

func copies(plugin any) bool {
	copier, ok := plugin.(Copier)
	return ok && copier.Copies()
}

// checkCopy adds the faults of an entry that copies files in one part and takes records in another.
func (e *entry) checkCopy() {
	const oneEnd = `syncMode is "copy" on the %s only: both ends must be file stores and set it, or neither`
	reads, writes := copies(e.reader), copies(e.writer)
	switch {
	case e.reader == nil || e.writer == nil: // already a fault
	case reads && !writes:
		_ = e.spec.Reader.Params.Fault("syncMode", oneEnd, "reader")
	case writes && !reads:
		_ = e.spec.Writer.Params.Fault("syncMode", oneEnd, "writer")
	case reads && len(e.transformers) > 0:
		_ = e.spec.Reader.Params.Fault("syncMode", `"copy" moves files unparsed, so no transformer can act on them: remove the transformers, or syncMode from both ends`)
	}
}
