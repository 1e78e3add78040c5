package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// listZip returns the entries that hold data, in the archive's order. It passes over the names
// that a directory listing does, which takes in __MACOSX and .DS_Store.
func listZip(file *storedFile) ([]*zip.File, error) {
	archive, err := zip.NewReader(file, file.info.Size)
	if err != nil {
		return nil, fmt.Errorf("its list of entries, which comes last, cannot be read: %w", err)
	}
	var entries []*zip.File
	var hidden string
	for _, entry := range archive.File {
		const encrypted = 1
		switch {
		case entry.Name == "[Content_Types].xml" || entry.Name == "META-INF/manifest.xml":
			return nil, refusal("it is a spreadsheet or other office document; " + sheetAdvice)
		case entry.FileInfo().IsDir() || entry.UncompressedSize64 == 0:
		case isHidden(entry.Name):
			hidden = entry.Name
		case entry.Flags&encrypted != 0:
			return nil, refusal(fmt.Sprintf("the entry %q needs a password; unpack the file first", entry.Name))
		case entry.Method != zip.Store && entry.Method != zip.Deflate:
			return nil, refusal(fmt.Sprintf("the entry %q uses zip method %d, and only deflate is supported; unpack the file first", entry.Name, entry.Method))
		default:
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 && hidden != "" {
		return nil, refusal(fmt.Sprintf("it holds only hidden files, such as %q; rename them or unpack the file", hidden))
	}
	return entries, nil
}

func isHidden(name string) bool {
	segments := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	return slices.ContainsFunc(segments, func(s string) bool { return s != "." && s != ".." && filestore.Hidden(s) })
}
