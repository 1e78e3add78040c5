package filestore

import "io"

// Jumper is a reader from Store.Open that can go on elsewhere in its file for less than a new Open.
type Jumper interface {
	// Jump makes the next Read start at offset, and leaves any fault for it to report.
	Jump(offset int64)
}

func (r *hdfsReader) Jump(offset int64) {
	r.offset = min(offset, r.file.Size)
	if r.client == nil {
		return
	}
	r.buffer.Reset(r.stream)
	if _, err := r.stream.Seek(r.offset, io.SeekStart); err != nil {
		r.release(nil)
	}
}
