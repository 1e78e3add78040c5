package filestore

import (
	"io"
	"sync"
)

const (
	pieceSize   = 1 << 20
	piecesAhead = 4
)

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// writeBehind passes bytes on in whole pieces from a goroutine of its own, so that its caller does
// not wait for a disk or a DataNode. A fault shows in a later call, after which only stop may follow.
type writeBehind struct {
	to      io.Writer
	piece   []byte
	queue   chan []byte // made with the first full piece
	stopped chan struct{}
	err     error // set before stopped is closed
}

func (w *writeBehind) write(p []byte) error {
	for len(p) > 0 {
		if w.piece == nil {
			w.piece = pieces.Get().(*[pieceSize]byte)[:0]
		}
		n := min(len(p), pieceSize-len(w.piece))
		if w.piece, p = append(w.piece, p[:n]...), p[n:]; len(w.piece) < pieceSize {
			break
		}
		if w.queue == nil {
			w.queue, w.stopped = make(chan []byte, piecesAhead), make(chan struct{})
			go w.sendAll(w.queue)
		}
		select {
		case w.queue <- w.piece:
			w.piece = nil
		case <-w.stopped:
			return w.err
		}
	}
	return nil
}

func (w *writeBehind) sendAll(queue <-chan []byte) {
	defer close(w.stopped)
	for piece := range queue {
		if w.err = w.send(piece); w.err != nil {
			return
		}
	}
}

func (w *writeBehind) send(piece []byte) error {
	_, err := w.to.Write(piece)
	pieces.Put((*[pieceSize]byte)(piece[:pieceSize]))
	return err
}

// stop waits for the whole pieces.
func (w *writeBehind) stop() {
	if w.queue != nil {
		close(w.queue)
		w.queue = nil
		<-w.stopped
	}
}

// finish passes on all that was written.
func (w *writeBehind) finish() error {
	if w.stop(); w.err == nil && w.piece != nil {
		w.err, w.piece = w.send(w.piece), nil
	}
	return w.err
}
